package delivery_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// tracedTables knows which items that name a subscription, in their key or value, are stored for good or as its history.
type tracedTables struct {
	port.Tables
	sub string

	mu     sync.Mutex
	stored map[port.Key]bool
}

func trace(r *deliverytest.Rig, sub string) *tracedTables {
	traced := &tracedTables{Tables: r.Tables.Tables, sub: sub, stored: map[port.Key]bool{}}
	r.Tables.Tables = traced
	return traced
}

func (t *tracedTables) Write(ctx context.Context, writes ...port.Write) error {
	if err := t.Tables.Write(ctx, writes...); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, write := range writes {
		named := strings.Contains(write.Partition+write.Sort+string(write.Value), t.sub)
		lasts := write.Expires.IsZero() || write.Expires.After(time.Now().Add(24*time.Hour))
		switch {
		case write.Action == port.ActionDelete:
			delete(t.stored, write.Key)
		case write.Action == port.ActionPut && write.Table == port.Deliveries && named && lasts:
			t.stored[write.Key] = true
		}
	}
	return nil
}

func purge(r *deliverytest.Rig, sub string) {
	servicetest.Check(r.T, r.Subscriptions.Purge(r.T.Context(), r.Admin, sub, etag.Always))
}

func wantNothingLeft(r *deliverytest.Rig, traced *tracedTables) {
	r.T.Helper()
	r.Pass(5*time.Minute, 20*time.Second)
	for key := range traced.stored {
		r.T.Errorf("%v is still stored", key)
	}
	if subs := servicetest.Must(r.Subscriptions.List(r.T.Context(), r.Admin))(r.T); len(subs) > 0 {
		r.T.Errorf("the subscription is back: %+v", subs[0])
	}
	r.WantDeadLetters(0)
}

func TestAPurgeLeavesNothingBehind(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		traced := trace(r, sub)
		r.PublishMany(450) // more than one step deletes
		r.Work()
		servicetest.Must(r.Deliveries.Recover(r.T.Context(), r.Admin, sub, time.Time{}, time.Time{}, ""))(r.T)
		r.Pass(time.Minute, time.Minute)
		r.Summarize(sub)
		r.Answers(http.StatusInternalServerError)
		r.PublishMany(1)
		r.Pass(5*time.Second, time.Second)
		if letters := servicetest.Must(r.Deliveries.DeadLetters(r.T.Context(), port.Exhausted, 10))(r.T); len(letters) != 1 {
			r.T.Fatalf("got %d dead letters before the purge, want 1", len(letters))
		}
		r.PublishMany(1)
		r.Work() // leaves a retry waiting, unless the subscription is ordered and so disabled
		sent := len(r.Sent)

		purge(r, sub)
		wantNothingLeft(r, traced)
		if len(r.Sent) != sent {
			r.T.Errorf("%d requests were sent after the purge", len(r.Sent)-sent)
		}
	})
}

// keepingTables fail each delete of one item.
type keepingTables struct {
	port.Tables
	kept port.Key
}

func (t keepingTables) Write(ctx context.Context, writes ...port.Write) error {
	if writes[0].Action == port.ActionDelete && writes[0].Key == t.kept {
		return port.ErrBusy
	}
	return t.Tables.Write(ctx, writes...)
}

func TestASubscriptionIsListedAsPurgingUntilItsLastItemIsGone(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		key, healthy := r.Load(sub).Key(), r.Tables.Tables
		purge(r, sub)
		r.Tables.Tables = keepingTables{healthy, flow.Key(key)}
		for range 2 {
			if more, err := r.Core.Deliveries.PurgeSome(r.T.Context(), key.Org); !more || err == nil {
				r.T.Fatalf("while an item can't be deleted, more is %v and the error %v", more, err)
			}
		}
		r.Tables.Tables = healthy
		servicetest.Must(r.Core.Deliveries.PurgeSome(r.T.Context(), key.Org))(r.T)
		if servicetest.Must(r.Core.Deliveries.PurgeSome(r.T.Context(), key.Org))(r.T) {
			r.T.Error("it is still listed after a step that deleted all")
		}
	})
}

func TestAnAttemptInFlightDoesNotBringAPurgedSubscriptionBack(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		traced := trace(r, sub)
		r.Change(sub, subscription.Settings{RateLimit: subscription.Set(new(100.0))})
		r.Answers(http.StatusGone) // which has the attempt write to the subscription
		r.OnRequest = func() { purge(r, sub) }
		ids := r.PublishMany(1)
		wantNothingLeft(r, traced)
		r.WantSent(ids...)
	})
}
