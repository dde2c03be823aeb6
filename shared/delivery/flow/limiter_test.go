package flow

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/subscription"
)

func TestTheLimiterHoldsOneSubscriptionBackAndForgetsIdleOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter Limiter
		acquire := func(id string, n int, wantOK bool, wantWait time.Duration) (release func()) {
			t.Helper()
			started := time.Now()
			release, ok := limiter.Acquire(t.Context(), subscription.Key{ID: id}, n)
			if ok != wantOK || time.Since(started) != wantWait {
				t.Fatalf("%d for %s: got %t after %s, want %t after %s", n, id, ok, time.Since(started), wantOK, wantWait)
			}
			return release
		}
		time.AfterFunc(12*time.Second, acquire("busy", 50, true, 0))
		acquire("other", 50, true, 0)()
		acquire("busy", 1, false, 10*time.Second)
		acquire("busy", 1, true, 2*time.Second)()
		synctest.Wait()
		if len(limiter.inUse) != 0 {
			t.Errorf("it still holds %v", limiter.inUse)
		}
	})
}
