package deployed_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// remoteTables counts reads of single items, each of which takes some time.
type remoteTables struct {
	port.Tables
	gets atomic.Int64
}

func (t *remoteTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	t.gets.Add(1)
	time.Sleep(10 * time.Millisecond)
	return t.Tables.Get(ctx, key)
}

func TestConcurrentRequestsShareTheirReads(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		backend := servicetest.New(t, service.Config{}).Store.Backend()
		tables := &remoteTables{Tables: backend.Tables}
		backend.Tables = tables
		process := deployed.NewCore(backend, service.Config{})
		for what, read := range map[string]func() error{
			"a principal": func() error {
				_, err := process.Directory.Named(t.Context(), access.DefaultOrg, "admin")
				return err
			},
			"a roster's digest": func() error {
				_, err := process.Directory.Principals(t.Context(), access.DefaultOrg)
				return err
			},
		} {
			var requests sync.WaitGroup
			for range 100 {
				requests.Go(func() {
					if err := read(); err != nil {
						t.Error(err)
					}
				})
			}
			requests.Wait()
			if gets := tables.gets.Swap(0); gets > 2 {
				t.Errorf("100 requests at once read %s %d times, want at most twice", what, gets)
			}
		}
	})
}
