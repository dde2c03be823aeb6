package servicetest

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/service"
)

var warmUp sync.Once

// InBubble is synctest.Test for a test that uses the log. The log's zstd
// codecs make their channels on first use, which must be outside any bubble.
func InBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	warmUp.Do(func() {
		f := New(t, service.Config{})
		e := f.Publish(`{"type":"warm.up"}`)
		f.Restart(0)
		Must(f.Log.Kept(t.Context(), access.DefaultOrg, e.ID))(t)
	})
	synctest.Test(t, test)
}
