package notice_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// A cloud is many processes on one table, whose transactions take as long as DynamoDB's.
type cloud struct {
	*deliverytest.Rig
	// lastAttempts has a message for each event, as the jitter of ten retries leaves them.
	lastAttempts []port.Received
	ids          []string

	commits, conflicts atomic.Int64
	// failWrite, unless nil, picks the writes at which a process dies.
	failWrite func() bool
}

func newCloud(t *testing.T, events int) *cloud {
	c := &cloud{Rig: deliverytest.New(t, time.Second)}
	c.Answers(http.StatusInternalServerError)
	c.Subscribe("a")
	c.ids = c.PublishMany(events)
	c.Work()
	c.Clock.Advance(time.Second)
	c.lastAttempts = c.Drain(port.Retries)
	if len(c.lastAttempts) != events {
		t.Fatalf("got %d retries, want %d", len(c.lastAttempts), events)
	}
	return c
}

// cloudTables is the processes' way to the store.
type cloudTables struct {
	port.Tables
	*cloud
}

func (c cloudTables) Write(ctx context.Context, writes ...port.Write) error {
	if c.failWrite != nil && c.failWrite() {
		return errors.New("killed")
	}
	if !slices.ContainsFunc(writes, func(w port.Write) bool { return w.Table == port.Log }) {
		return c.Tables.Write(ctx, writes...)
	}
	time.Sleep(20 * time.Millisecond)
	err := c.Tables.Write(ctx, writes...)
	if port.IsConflict(err) {
		c.conflicts.Add(1)
	} else {
		c.commits.Add(1)
	}
	return err
}

func (c *cloud) process() *service.Service {
	backend := c.Store.Backend()
	backend.Tables, backend.Shared = cloudTables{backend.Tables, c}, true
	return service.New(backend, service.Config{
		Sender: c.Rig, Clock: c.Clock, Logger: c.Core.Logger, RetrySchedule: []time.Duration{time.Second},
	})
}

// finish handles what is queued, one message at a time, for a minute.
func (c *cloud) finish() {
	lambda := c.process()
	for range 60 {
		c.Clock.Advance(time.Second)
		for _, message := range c.Drain(port.Retries) {
			servicetest.Check(c.T, lambda.Deliveries.Deliver(c.T.Context(), []port.Received{message})[0])
		}
	}
}

func (c *cloud) wantOneNoticeEach() {
	c.T.Helper()
	var got []string
	for _, e := range c.Logged(event.TypeDeliveryFailed) {
		var notice struct {
			Data struct {
				EventID string `json:"eventId"`
			} `json:"data"`
		}
		servicetest.Check(c.T, json.Unmarshal(e.JSON, &notice))
		got = append(got, notice.Data.EventID)
	}
	slices.Sort(got)
	if !slices.Equal(got, c.ids) {
		c.T.Errorf("got %d notices, want one for each of %d events", len(got), len(c.ids))
	}
}

func TestADeadReceiversNoticesShareCommitsAndLeavePublishersTheirRoom(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		const events, interval = 600, 10 * time.Millisecond // twice what the head can take one by one
		c := newCloud(t, events)
		lambdas := make([]*service.Service, 100)
		for i := range lambdas {
			lambdas[i] = c.process()
		}
		var running sync.WaitGroup
		var failed atomic.Int64
		started := 0
		deliver := func(message port.Received) {
			lambda := lambdas[started%len(lambdas)]
			started++
			running.Go(func() {
				if lambda.Deliveries.Deliver(t.Context(), []port.Received{message})[0] != nil {
					failed.Add(1)
				}
			})
		}
		published, slowest := 0, time.Duration(0)
		running.Go(func() {
			api, draft := c.process(), servicetest.Must(event.ParseDraft([]byte(`{"type":"b"}`)))(t)
			for range 30 {
				before := time.Now()
				if _, err := api.Events.Publish(t.Context(), c.Admin, "", draft); err == nil {
					published++
				}
				slowest = max(slowest, time.Since(before))
				time.Sleep(200 * time.Millisecond)
			}
		})
		for _, message := range c.lastAttempts {
			deliver(message)
			for _, waiting := range c.Drain(port.Retries) {
				deliver(waiting)
			}
			time.Sleep(interval)
		}
		running.Wait()
		c.finish()

		commits := int(c.commits.Load()) - published
		t.Logf("%d commits of notices, %d conflicts, %d failed messages; %d of 30 publishes, the slowest in %s",
			commits, c.conflicts.Load(), failed.Load(), published, slowest)
		if commits > 30 || c.conflicts.Load() > 30 || failed.Load() > 0 {
			t.Error("want at most four commits a second, as few conflicts, and no failed message")
		}
		if published != 30 || slowest > 100*time.Millisecond {
			t.Error("want every publish to be recorded within 100 ms")
		}
		c.wantOneNoticeEach()
		c.WantDeadLetters(events)
	})
}

func TestPackedNoticesArePublishedOnceWhereverTheProcessDies(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for survived, died := 0, true; died; survived++ {
			c := newCloud(t, 3)
			var writes atomic.Int64
			c.failWrite = func() bool { return writes.Add(1) == int64(survived)+1 }
			// The first takes the turn, the second waits, and the third packs it.
			for i, message := range c.lastAttempts {
				c.Clock.Advance(time.Duration(i) * 100 * time.Millisecond)
				if c.process().Deliveries.Deliver(t.Context(), []port.Received{message})[0] != nil {
					servicetest.Check(t, c.process().Deliveries.Deliver(t.Context(), []port.Received{message})[0])
				}
			}
			died, c.failWrite = writes.Load() > int64(survived), nil
			c.finish()
			c.wantOneNoticeEach()
		}
	})
}

func TestTheLastReleaseCanPublishAWaitingNotice(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		c := newCloud(t, 2)
		for _, message := range c.lastAttempts {
			servicetest.Check(t, c.process().Deliveries.Deliver(t.Context(), []port.Received{message})[0])
		}
		c.Clock.Advance(time.Second)
		waiting := c.Drain(port.Retries)[0]

		// It ignores the field that it doesn't know, and so takes the message for a repeat of the last attempt.
		waiting.Body = strings.Replace(waiting.Body, `"exhausted"`, `"unknown"`, 1)
		m := servicetest.Must(schedule.Decode(waiting.Body))(t)
		last := c.Records(m.Subscription)[0]
		if m.Kind() != schedule.KindAttempt || !last.SetBy(&m.Tasks[0]) || last.Awaits(&m.Tasks[0]) {
			t.Fatalf("%s is no repeat of the last attempt", waiting.Body)
		}
		// Then it gives the key for the request, where today each draft has its own.
		data := fmt.Appendf(nil, `{"subscriptionId":%q,"reason":%q,"eventId":%q,"eventType":"a"}`, m.Subscription, record.ReasonExhausted, last.EventID)
		meta := event.Meta{Type: event.TypeDeliveryFailed, PrincipalID: "eventail", Audience: string(c.Admin.Ref)}
		servicetest.Must(c.Log.Append(t.Context(), m.Org, eventlog.Request{
			Publisher: "eventail", IdempotencyKey: "failed/" + m.Subscription + "/" + last.EventID + "/", Drafts: []event.Draft{{Meta: meta, Data: data}},
		}))(t)

		servicetest.Check(t, c.process().Deliveries.Deliver(t.Context(), c.lastAttempts[1:])[0])
		c.finish()
		c.wantOneNoticeEach()
	})
}
