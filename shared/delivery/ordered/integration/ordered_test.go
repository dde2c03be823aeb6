package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// faults lies under the service. Both hooks go by the start of an item's partition key.
type faults struct {
	port.Tables
	// failWrites, unless empty, picks the items whose writes fail.
	failWrites string
	// stale, unless nil, is an item that reads still see as it was.
	stale *port.Item
}

func (f *faults) Write(ctx context.Context, writes ...port.Write) error {
	if f.failWrites != "" && strings.HasPrefix(writes[0].Partition, f.failWrites) {
		return errors.New("the table is down")
	}
	return f.Tables.Write(ctx, writes...)
}

func (f *faults) Get(ctx context.Context, key port.Key) (port.Item, error) {
	if f.stale != nil && f.stale.Key == key {
		return *f.stale, nil
	}
	return f.Tables.Get(ctx, key)
}

// A rig has one ordered subscription, whose owner sees the namespaces that begin with "n". It retries each minute, three times.
type rig struct {
	*deliverytest.Rig
	faults *faults
	sub    string
	// ids holds each event's id by its name.
	ids map[string]string
}

func run(t *testing.T, name string, maxBatch int, test func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		servicetest.InBubble(t, func(t *testing.T) {
			r := &rig{Rig: deliverytest.New(t, time.Minute, time.Minute, time.Minute), ids: map[string]string{}}
			r.faults = &faults{Tables: r.Tables.Tables}
			r.Tables.Tables = r.faults
			admin := r.Admin
			r.Admin = r.confineOwner("n")
			r.sub = r.Subscribe("a")
			r.Admin = admin
			r.Change(r.sub, subscription.Settings{Ordered: subscription.Set(true), MaxBatch: subscription.Set(&maxBatch)})
			r.Work()
			test(r)
		})
	})
}

func (r *rig) confineOwner(prefix string) *access.Caller {
	grant := access.Grant{Permissions: []string{access.ManageSubscriptions, access.ReadEvents}, Scope: access.Scope{NamespacePrefix: prefix}}
	return &access.Caller{Org: r.Admin.Org, Principal: servicetest.Must(r.Directory.Put(r.T.Context(), r.Admin, "owner", grant, etag.Always))(r.T)}
}

// publish records an event for each letter, which is its name and its data. Its namespace is "n" and that letter.
func (r *rig) publish(letters string) {
	for name := range strings.SplitSeq(letters, "") {
		r.ids[name] = r.Publish(fmt.Sprintf(`{"type":"a","namespace":"n%s","data":%[1]q}`, name)).ID
	}
}

// failOnce leaves the events in a batch that has failed once.
func (r *rig) failOnce(letters string) {
	r.Answers(http.StatusInternalServerError)
	r.publish(letters)
	r.Work()
	r.wantRequests(letters)
}

// deliver dispatches and delivers once what is due, with no sweep. It leaves the messages that fail for the test to repeat.
func (r *rig) deliver() (failed []port.Received) {
	servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), r.Tables.TakeCommits()))
	for _, message := range append(r.Drain(port.FirstAttempts), r.Drain(port.Retries)...) {
		if r.Deliveries.Deliver(r.T.Context(), []port.Received{message})[0] != nil {
			failed = append(failed, message)
		}
	}
	return failed
}

// wantRequests checks the requests since it was last called, each spelled as its events' names.
func (r *rig) wantRequests(want ...string) {
	r.T.Helper()
	var got []string
	for _, request := range r.Sent {
		var body struct {
			Data   string `json:"data"`
			Events []struct {
				Data string `json:"data"`
			} `json:"events"`
		}
		servicetest.Check(r.T, json.Unmarshal(request.Body, &body))
		for _, e := range body.Events {
			body.Data += e.Data
		}
		got = append(got, body.Data)
	}
	r.Sent = nil
	if !slices.Equal(got, want) {
		r.T.Errorf("got the requests %q, want %q", got, want)
	}
}

func TestABatchIsStillRetriedAfterOrderingIsSwitchedOff(t *testing.T) {
	for name, failures := range map[string]int{"it succeeds at once": 0, "it fails once more": 1, "it fails twice more": 2} {
		run(t, name, 1, func(r *rig) {
			r.failOnce("a")
			r.Change(r.sub, subscription.Settings{Ordered: subscription.Set(false)})
			for range failures {
				r.Work()
				r.Clock.Advance(time.Minute)
			}
			r.Answers(http.StatusOK)
			r.Pass(5*time.Minute, time.Minute)
			r.WantOnly(r.sub, record.Succeeded, failures+2)
		})
	}
}

func TestRepeatedMessagesTakeNoRoomAmongTheSideTasks(t *testing.T) {
	for name, status := range map[string]int{"of a success": http.StatusOK, "of a failure": http.StatusInternalServerError} {
		run(t, name, 1, func(r *rig) {
			r.publish("a")
			r.Work()
			r.Answers(status)
			r.Redeliver(r.sub, r.ids["a"])
			message := r.Drain(port.FirstAttempts)
			servicetest.Check(r.T, r.Deliveries.Deliver(r.T.Context(), message)[0])

			r.faults.failWrites = "line/"
			if err := r.Deliveries.Deliver(r.T.Context(), message)[0]; err != nil {
				r.T.Errorf("the repeat wrote to the cursor: %v", err)
			}
			r.wantRequests("a", "a")
		})
	}
}

func TestADisablingIsAnnouncedBeforeTheNextReplacesIt(t *testing.T) {
	for reason, status := range map[string]int{"gone": http.StatusGone, "retries_exhausted": http.StatusInternalServerError} {
		run(t, reason, 1, func(r *rig) {
			// As if the process had died before it announced this one.
			servicetest.Must(r.Core.Subscriptions.Disable(r.T.Context(), r.Load(r.sub), subscription.ReasonFailing))(r.T)
			r.Change(r.sub, subscription.Settings{Active: subscription.Set(new(true))})
			r.Answers(status)
			r.publish("a")
			for range 4 {
				r.deliver()
				r.Clock.Advance(time.Minute)
			}
			notices := r.Logged(event.TypeSubscriptionDisabled)
			if len(notices) != 2 || !strings.Contains(string(notices[0].JSON), "failing") || !strings.Contains(string(notices[1].JSON), reason) {
				r.T.Errorf("got %d notices, want one for failing and one for %s", len(notices), reason)
			}
		})
	}
}

func TestALastAttemptCountsOnlyOnceItIsRecorded(t *testing.T) {
	for name, test := range map[string]struct {
		answer int
		status record.Status
		reason string
	}{
		"a success": {http.StatusOK, record.Succeeded, ""},
		"a failure": {http.StatusInternalServerError, record.Failed, "retries_exhausted"},
	} {
		run(t, name, 1, func(r *rig) {
			r.failOnce("a")
			r.Pass(2*time.Minute, time.Minute)
			r.Clock.Advance(time.Minute)
			r.Answers(test.answer)
			r.faults.failWrites = "delivery/"
			if len(r.deliver()) == 0 {
				r.T.Fatal("the write did not fail")
			}
			r.faults.failWrites = ""
			r.Work()
			if got := r.Records(r.sub)[0]; got.Status != test.status || got.FailureReason != test.reason {
				r.T.Errorf("it is %s (%s), want %s (%s)", got.Status, got.FailureReason, test.status, test.reason)
			}
		})
	}
}

// A switch is one transaction of two items. While its digest doesn't show, a process with a cached list still takes the subscription for ordered.
func TestAHandoverWaitsUntilEveryDispatcherSeesTheSwitch(t *testing.T) {
	for name, workerHasCache := range map[string]bool{"the worker has the old list": true, "the worker reads the list anew": false} {
		run(t, name, 1, func(r *rig) {
			ctx := r.T.Context()
			digest := servicetest.Must(r.Tables.Get(ctx, port.Key{Table: port.State, Partition: "subscriptions-digest/default", Sort: port.Only}))(r.T)
			otherProcess := func() *service.Service { return service.New(r.Core.Backend, service.Config{Clock: r.Clock, Sender: r}) }
			off := subscription.Settings{Ordered: subscription.Set(false)}
			servicetest.Must(otherProcess().Subscriptions.Update(ctx, r.Admin, r.sub, off, etag.Always))(r.T)

			r.faults.stale = &digest
			worker := r.Service
			if !workerHasCache {
				worker = otherProcess()
			}
			servicetest.Check(r.T, worker.Deliveries.Deliver(ctx, r.Drain(port.FirstAttempts))[0])
			r.publish("a")
			r.deliver()

			r.faults.stale = nil
			r.Pass(time.Minute, time.Minute)
			r.wantRequests("a")
		})
	}
}

func TestAHandoverWaitsForACommitThatOnlyTheChangeStreamShows(t *testing.T) {
	run(t, "neither its head nor its item can be read", 1, func(r *rig) {
		ctx := r.T.Context()
		r.publish("a")
		r.Work()
		head := servicetest.Must(r.Tables.Get(ctx, port.Key{Table: port.State, Partition: "head/default", Sort: port.Only}))(r.T)
		r.publish("b")
		commits := r.Tables.TakeCommits()
		servicetest.Check(r.T, r.Deliveries.Dispatch(ctx, commits))
		r.Change(r.sub, subscription.Settings{Ordered: subscription.Set(false)})

		r.faults.stale, r.Tables.Hidden = &head, func(key port.Key) bool { return key == commits[0].Key }
		backend := r.Core.Backend
		backend.Shared = true
		lambda := service.New(backend, service.Config{Clock: r.Clock, Sender: r})
		if lambda.Deliveries.Deliver(ctx, r.Drain(port.FirstAttempts)[:1])[0] == nil {
			r.T.Error("the wake was acknowledged")
		}
		r.faults.stale, r.Tables.Hidden = nil, nil
		r.Work()
		r.wantRequests("a", "b")
	})
}

func TestAnEventThatWasRedeliveredStaysDeliveredWhileItsBatchFails(t *testing.T) {
	for _, redelivered := range []string{"a", "b"} {
		run(t, redelivered, 2, func(r *rig) {
			r.failOnce("ab")
			r.Answers(http.StatusOK)
			r.Redeliver(r.sub, r.ids[redelivered])
			r.Work()
			r.Answers(http.StatusInternalServerError)
			r.Pass(time.Minute, time.Minute)
			r.wantRequests(redelivered, "ab")
			r.WantStatus(r.sub, record.Succeeded, 1)
			r.WantStatus(r.sub, record.Pending, 1)
		})
	}
}

func TestAnEventThatWasDroppedFromItsBatchDoesNotReturnAfterACrash(t *testing.T) {
	for _, kept := range []string{"a", "b"} {
		run(t, kept+" is kept", 2, func(r *rig) {
			r.failOnce("ab")
			r.confineOwner("n" + kept)
			r.Clock.Advance(time.Minute)
			r.OnRequest = func() { r.faults.failWrites = "line/" }
			if len(r.deliver()) == 0 {
				r.T.Fatal("the write did not fail")
			}
			r.OnRequest, r.faults.failWrites = nil, ""
			r.confineOwner("n")
			r.Answers(http.StatusOK)
			r.Pass(time.Minute, time.Minute)
			r.wantRequests(kept, kept)
		})
	}
}

func TestNoDeliveredPartOfABatchIsSentAgainAfterMaxBatchIsLowered(t *testing.T) {
	for redelivered, want := range map[string][]string{"a": {"b", "c"}, "b": {"a", "c"}, "c": {"a", "b"}} {
		run(t, redelivered, 3, func(r *rig) {
			r.failOnce("abc")
			r.Answers(http.StatusOK)
			r.Redeliver(r.sub, r.ids[redelivered])
			r.Work()
			r.wantRequests(redelivered)
			r.Change(r.sub, subscription.Settings{MaxBatch: subscription.Set(new(1))})
			r.Pass(time.Minute, time.Minute)
			r.wantRequests(want...)
		})
	}
}

func TestARecoveryThatStoppedInsideACommitMissesNothingWhenOrderingGoesOnAndOff(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Second)
		sub := r.Subscribe("a")
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		drafts := slices.Repeat([]event.Draft{{Meta: event.Meta{Type: "a"}, Data: []byte("1")}}, 3)
		var missed []event.Event
		for range 2 {
			missed = append(missed, servicetest.Must(r.Events.Publish(t.Context(), r.Admin, "", drafts...))(t)...)
		}
		r.Change(sub, subscription.Settings{Active: subscription.Set(new(true)), Ordered: subscription.Set(true)})

		// An unordered recovery left this range. The cursor takes it over, and gets to the second commit's first event.
		rest := schedule.ForRange(r.Load(sub).Key(), schedule.Range{Through: 2, Round: "recovery", Skip: 2})
		servicetest.Check(t, r.Core.Queue.Send(t.Context(), port.Retries, rest))
		r.OnRequest = func() {
			if r.Sent[len(r.Sent)-1].ID == missed[3].ID {
				r.Answers(http.StatusInternalServerError)
			}
		}
		r.Work()

		r.OnRequest, r.Sent = nil, nil
		r.Answers(http.StatusOK)
		r.Change(sub, subscription.Settings{Ordered: subscription.Set(false)})
		r.Work()
		r.WantSent(missed[3].ID, missed[4].ID, missed[5].ID)
	})
}
