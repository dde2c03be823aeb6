package deployed_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// remoteTables counts the reads of each item, which take some time.
type remoteTables struct {
	port.Tables

	mu   sync.Mutex
	gets map[port.Key]int
}

func (t *remoteTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	t.mu.Lock()
	t.gets[key]++
	t.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	return t.Tables.Get(ctx, key)
}

func TestConcurrentRequestsShareTheirReads(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		backend := servicetest.New(t, service.Config{}).Store.Backend()
		tables := &remoteTables{Tables: backend.Tables, gets: map[port.Key]int{}}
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
			if len(tables.gets) == 0 || len(tables.gets) > 2 {
				t.Errorf("asking for %s read %d items, want it and at most its organization", what, len(tables.gets))
			}
			for key, gets := range tables.gets {
				if gets > 2 {
					t.Errorf("100 requests at once for %s read %v %d times, want at most twice", what, key, gets)
				}
			}
			clear(tables.gets)
		}
	})
}
