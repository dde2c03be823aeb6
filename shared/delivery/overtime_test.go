package delivery_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/port/porttest"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A racingClock makes all work seem slow.
type racingClock struct{ *porttest.Clock }

func (c racingClock) Now() time.Time {
	c.Advance(2 * time.Second)
	return c.Clock.Now()
}

func TestSlowFiltersAreLeftToTheirOwnMessagesAndMissNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.Deliveries.Engine = core.New(r.Core.Backend, core.Config{Clock: racingClock{r.Clock}, Sender: r}).Deliveries
		filtered, ordered := r.subscribe("a"), r.subscribe("a")
		r.change(filtered, subscription.Settings{Filter: subscription.Set("data.n != 1")})
		r.change(ordered, subscription.Settings{Filter: subscription.Set("data.n != 0"), Ordered: subscription.Set(true)})
		r.Drain(port.FirstAttempts) // the change woke the ordered one; only what dispatch queues is counted
		var ids []string
		for n := range 3 {
			ids = append(ids, r.Publish(fmt.Sprintf(`{"type":"a","data":{"n":%d}}`, n)).ID)
		}

		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		messages := r.Drain(port.FirstAttempts)
		if len(messages) != 4 {
			t.Fatalf("want a message for each commit and one wake, got %v", messages)
		}
		for _, message := range messages {
			servicetest.Check(t, r.Deliveries.Deliver(t.Context(), []port.Received{message})[0])
		}
		r.Work()
		r.wantSent(ids[0], ids[2], ids[1], ids[2])

		r.change(filtered, subscription.Settings{Events: subscription.Set([]string{"*"}), Active: subscription.Set(new(false))})
		missed := []string{r.Publish(`{"type":"b","data":{"n":0}}`).ID, r.Publish(`{"type":"b","data":{"n":2}}`).ID}
		r.change(filtered, subscription.Settings{Active: subscription.Set(new(true))})
		r.sent = nil
		servicetest.Check(t, r.Deliveries.Recover(t.Context(), r.Admin, filtered, time.Time{}, ""))
		r.Work()
		r.wantSent(missed...)
	})
}
