package integration_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// Otherwise an event that is published right after the answer could be dispatched without it.
func TestARepeatedCreationIsAnsweredOnlyOnceTheSubscriptionIsVisible(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		create := func() string {
			settings := subscription.Settings{Events: subscription.Set([]string{"a"})}
			return servicetest.Must(f.Subscriptions.Create(t.Context(), f.Admin, settings, "once"))(t).ID
		}
		id := create()
		f.Restart(0)
		var reads atomic.Int64
		f.Tables.Hidden = func(key port.Key) bool { return strings.HasPrefix(key.Partition, "subscription") && reads.Add(1) <= 10 }
		repeated := create()
		if _, listed := servicetest.Must(f.Core.Subscriptions.All(t.Context(), f.Admin.Org))(t).Get(id); repeated != id || !listed {
			t.Errorf("the repeat got %s for %s, and it is listed: %t", repeated, id, listed)
		}
	})
}
