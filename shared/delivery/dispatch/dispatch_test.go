package dispatch_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/port/porttest"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

func TestALateDispatchUsesTheSelectionOfItsTime(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		r.Publish(`{"type":"a"}`)
		sub := r.Subscribe("a")
		first := r.Publish(`{"type":"a"}`)
		r.Publish(`{"type":"b"}`)
		r.Change(sub, subscription.Settings{Events: subscription.Set([]string{"b"})})
		r.Publish(`{"type":"a"}`)
		second := r.Publish(`{"type":"b"}`)
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		r.Publish(`{"type":"b"}`)
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		r.Work()
		r.WantSent(first.ID, second.ID)
	})
}

func TestARepeatedDispatchSendsNothingAgain(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		r.Subscribe("a")
		e := r.Publish(`{"type":"a"}`)
		commits := r.Tables.TakeCommits()
		for range 2 {
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), append(commits, commits...)))
			r.Work()
		}
		r.WantSent(e.ID)
	})
}

// A racingClock makes all work seem slow.
type racingClock struct{ *porttest.Clock }

func (c racingClock) Now() time.Time {
	c.Advance(2 * time.Second)
	return c.Clock.Now()
}

func TestSlowFiltersAreLeftToTheirOwnMessagesAndMissNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		r.Deliveries.Engine = core.New(r.Core.Backend, core.Config{Clock: racingClock{r.Clock}, Sender: r}).Deliveries
		filtered, ordered := r.Subscribe("a"), r.Subscribe("a")
		r.Change(filtered, subscription.Settings{Filter: subscription.Set("data.n != 1")})
		r.Change(ordered, subscription.Settings{Filter: subscription.Set("data.n != 0"), Ordered: subscription.Set(true)})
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
		r.WantSent(ids[0], ids[2], ids[1], ids[2])

		r.Change(filtered, subscription.Settings{Events: subscription.Set([]string{"*"}), Active: subscription.Set(new(false))})
		missed := []string{r.Publish(`{"type":"b","data":{"n":0}}`).ID, r.Publish(`{"type":"b","data":{"n":2}}`).ID}
		r.Change(filtered, subscription.Settings{Active: subscription.Set(new(true))})
		r.Sent = nil
		servicetest.Check(t, r.Deliveries.Recover(t.Context(), r.Admin, filtered, time.Time{}, ""))
		r.Work()
		r.WantSent(missed...)
	})
}

func TestALargeRecoveryRunsInChunksThatCanBeRepeated(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		start := r.Clock.Now()
		sub := r.Subscribe("a")
		want := []string{r.Publish(`{"type":"a"}`).ID}
		r.Work()
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		for range 10 {
			drafts := slices.Repeat([]event.Draft{{Meta: event.Meta{Type: "a"}, Data: []byte("1")}}, 450)
			for _, e := range servicetest.Must(r.Events.Publish(t.Context(), r.Admin, "", drafts...))(t) {
				want = append(want, e.ID)
			}
		}
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		servicetest.Check(t, r.Deliveries.Recover(t.Context(), r.Admin, sub, start, ""))
		firstStep := r.Drain(port.FirstAttempts)
		servicetest.Check(t, errors.Join(r.Deliveries.Deliver(t.Context(), slices.Repeat(firstStep, 2))...))
		r.Work()
		r.WantSent(want...)
	})
}
