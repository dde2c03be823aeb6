package explain_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/explain"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

func selecting(eventTypes ...string) subscription.Settings {
	return subscription.Settings{Events: subscription.Set(eventTypes)}
}

// changeDuring makes a change, and has an event of the type "a" recorded before that is stored, and perhaps dispatched too.
func changeDuring(r *deliverytest.Rig, sub string, settings subscription.Settings, dispatch bool) (racing string) {
	r.Tables.OnWrite = func(apply func() error) error {
		r.Tables.OnWrite = nil
		racing = r.PublishMany(1)[0]
		if dispatch {
			r.Work()
		}
		return apply()
	}
	r.Change(sub, settings)
	return racing
}

func TestAnEventThatWasDispatchedDuringAReactivationDoesNotWaitForEver(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("a")
		earlier := r.PublishMany(1)[0]
		r.Change(sub, off) // nothing is recorded while it is off, until the change
		r.Change(sub, on)
		r.Work()
		r.Change(sub, off)
		racing := changeDuring(r, sub, on, true)
		later := r.PublishMany(1)[0]
		want(r, sub, racing, explain.Inactive, "was off")
		wantBacklog(r, sub, 1, later, "")
		r.Work()
		r.WantSent(earlier, later)
	})
}

// laggingHead goes on showing a log's head as it first read it, until a condition on that fails.
type laggingHead struct {
	port.Tables
	head     *port.Item
	caughtUp bool
}

func (l *laggingHead) Get(ctx context.Context, key port.Key) (port.Item, error) {
	item, err := l.Tables.Get(ctx, key)
	if err != nil || l.caughtUp || !strings.HasPrefix(key.Partition, "head/") {
		return item, err
	}
	if l.head == nil {
		l.head = &item
	}
	return *l.head, nil
}

func (l *laggingHead) Write(ctx context.Context, writes ...port.Write) error {
	err := l.Tables.Write(ctx, writes...)
	l.caughtUp = l.caughtUp || port.IsConflict(err) && writes[0].Key == l.head.Key
	return err
}

func TestAnEventThatWasDispatchedBeforeTheHeadShowedItDoesNotWaitForEver(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("b")
		r.PublishMany(1)
		backend := r.Store.Backend()
		backend.Tables, backend.Shared = &laggingHead{Tables: r.Tables}, true
		r.Subscriptions = service.New(backend, service.Config{Clock: r.Clock, Logger: slog.New(slog.DiscardHandler)}).Subscriptions
		racing := changeDuring(r, sub, selecting("a"), true)
		r.Restart(0)
		want(r, sub, racing, explain.NotSelected, "")
	})
}

func TestAChangeThatKeepsTheSelectionLeavesNoEventInDoubt(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("a")
		racing := changeDuring(r, sub, subscription.Settings{URL: subscription.Set("http://127.0.0.1/second")}, false)
		want(r, sub, racing, explain.Waiting, "")
	})
}

func TestAPendingDeliveryIsInTheBacklogWhateverWasSelected(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Hour)
		r.Answers(http.StatusBadGateway)
		sub := r.Subscribe("b")
		redelivered := publishApart(r, 1)[0]
		r.Change(sub, selecting("a"))
		r.Redeliver(sub, redelivered)
		r.Work()
		changeDuring(r, sub, selecting("b"), true)
		r.WantStatus(sub, record.Pending, 2)
		wantBacklog(r, sub, 2, redelivered, "")
		missed := servicetest.Must(r.Deliveries.CountMissed(t.Context(), r.Admin, sub, recordedAt(r, redelivered), time.Time{}))(t)
		if missed.Events != 0 {
			t.Errorf("a recovery sends only what was selected, and its dry run counts %d", missed.Events)
		}
	})
}

func TestAnEventInABatchDoesNotWaitOnceItsOwnerIsDeleted(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		grant := access.Grant{Permissions: []string{access.ReadEvents, access.ManageSubscriptions}}
		servicetest.Must(r.Directory.Put(t.Context(), r.Admin, "owner", grant, etag.Always))(t)
		sub := servicetest.Must(r.Subscriptions.Create(t.Context(), r.Admin, subscription.Settings{
			URL: subscription.Set("http://127.0.0.1/hook"), Secret: subscription.Set("0123456789abcdef"), Events: subscription.Set([]string{"a"}),
			PrincipalID: subscription.Set("owner"), Ordered: subscription.Set(true), RateLimit: subscription.Set(new(0.01)),
		}, ""))(t).ID
		second := r.PublishMany(2)[1]
		r.Work()
		want(r, sub, second, explain.Waiting, "rate limit")
		servicetest.Check(t, r.Principals.Delete(t.Context(), r.Admin, "owner", etag.Always))
		want(r, sub, second, explain.NotPermitted, "")
	})
}

func TestRaisingTheWatermarkUnaskedReadsFewOfALogsBatches(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("b")
		const commits = 100
		draft := servicetest.Must(event.ParseDraft([]byte(`{"type":"a"}`)))(t)
		for range commits {
			servicetest.Must(r.Events.Publish(t.Context(), r.Admin, "", slices.Repeat([]event.Draft{draft}, 250)...))(t)
		}
		r.Pass(time.Minute, time.Minute)
		var reached uint64
		for range 2 {
			r.Restart(0)
			loaded, before := r.Load(sub), r.Tables.Read.Load()
			servicetest.Check(t, r.Core.Deliveries.Explain.RaiseWatermark(t.Context(), loaded))
			read := r.Tables.Read.Load() - before
			mark := servicetest.Must(r.Core.Records.Watermark(t.Context(), loaded))(t)
			if read > commits/2 || mark.Through <= reached {
				t.Errorf("it read %d items, and raised the watermark from %d to %d", read, reached, mark.Through)
			}
			reached = mark.Through
		}
	})
}
