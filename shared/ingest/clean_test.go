package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// refuse has the records set aside, by taking away the permission to publish for a while.
func (f fixture) refuse(all []string, first int) {
	f.grant(access.Grant{Permissions: []string{access.ActInOrganizations}})
	f.ingest(records(first, all...))
	f.grant(acting)
}

func (f fixture) erase(request erasure.Request) {
	servicetest.Must(f.Erasures.Erase(f.t.Context(), f.Admin, request, ""))(f.t)
}

func (f fixture) finishErasures() {
	f.t.Helper()
	f.Clock.Advance(time.Minute)
	servicetest.Check(f.t, f.Erasures.Work(f.t.Context(), f.Clock.Now().Add(time.Minute)))
}

func (f fixture) wantRejected(want ...string) {
	f.t.Helper()
	var got []string
	for _, rejection := range f.rejections() {
		got = append(got, rejection.Body)
	}
	slices.Sort(got)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
		f.t.Errorf("the rejected records (-want +got):\n%s", diff)
	}
}

func TestAPrefixErasesWhatWasSetAsideBefore(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.addTenants("acme")
		const (
			covered   = `{"type":"a","namespace":"eu/1","data":"secret"}`
			malformed = `{"type":"a","namespace":"eu/2","secret":true}`
			elsewhere = `{"type":"b","namespace":"us/1"}`
			tenants   = `{"type":"c","namespace":"eu/1","organization":"acme"}`
			later     = `{"type":"d","namespace":"eu/1"}`
			mixed     = `{"events":[` + covered + `,{"type":"e","data":{"b":1.10,"b":"\ud800<"}}]}`
		)
		f.refuse([]string{covered, malformed, elsewhere, tenants, sns("7", mixed), "no JSON"}, 0)
		f.erase(erasure.Request{NamespacePrefix: new("eu/")})
		time.Sleep(time.Second)
		f.refuse([]string{later}, 10)
		f.finishErasures()
		f.wantRejected(elsewhere, tenants, later, "no JSON", `{"events":[{"idempotencyKey":"ingest:7:1","type":"e","data":{"b":1.10,"b":"\ud800<"}}]}`)
		f.wantReplay(4, 1)
	})
}

func TestASetAsideRepeatOfAnErasedEventIsErased(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		both := `{"events":[{"type":"a","data":"secret"},{"type":"b"}]}`
		f.ingest(records(0, both))
		events, _ := f.recorded()
		// The second is another record, whose events only look the same.
		f.refuse([]string{both, both}, 0)
		f.erase(erasure.Request{EventIDs: []string{events[0].ID}})
		f.finishErasures()
		f.wantRejected(`{"events":[{"idempotencyKey":"ingest:0:1","type":"b"}]}`, both)
		f.wantReplay(2, 0)
		f.wantTypes("a", "b")
	})
}

func TestADeletedTenantsRecordsAreErased(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.addTenants("acme", "acme2")
		f.refuse([]string{batch("acme/a"), batch("acme2/b"), batch("c")}, 0)
		servicetest.Must(f.Erasures.DeleteOrganization(t.Context(), f.Admin, "acme", etag.Always))(t)
		time.Sleep(time.Second)
		f.ingest(records(10, batch("acme/late")))
		f.finishErasures()
		f.wantRejected(batch("acme2/b"), batch("c"))
	})
}

func (f fixture) prefixTarget(prefix string) erasure.Target {
	covers := func(meta *event.Meta) bool { return strings.HasPrefix(meta.Namespace, prefix) }
	return erasure.Target{Org: access.DefaultOrg, Covers: covers, RequestedAt: f.Clock.Now()}
}

// slowQueues takes so long over each batch that a step gets through only two.
type slowQueues struct{ port.Queues }

func (q slowQueues) Receive(ctx context.Context, queue port.Queue, wait time.Duration) ([]port.Received, error) {
	time.Sleep(2 * time.Second)
	return q.Queues.Receive(ctx, queue, wait)
}

func TestALongQueueIsCleanedInShortSteps(t *testing.T) {
	for name, c := range map[string]struct {
		pause time.Duration
		// lost is the step whose progress is not stored, as after a crash.
		lost int
	}{
		"one after the other":                   {0, -1},
		"so slowly that hidden ones come back":  {time.Minute, -1},
		"with a crash before progress is saved": {10 * time.Second, 2},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f fixture) {
				var all, kept []string
				for i := range 110 {
					all = append(all, fmt.Sprintf(`{"type":"a","namespace":"%d/%d"}`, i%10, i))
					if i%10 != 9 {
						kept = append(kept, all[i])
					}
				}
				f.refuse(all, 0)
				target, queues := f.prefixTarget("9/"), f.Ingest.Queues
				f.Ingest.Queues = slowQueues{queues}
				from := ""
				for step := 0; step == 0 || from != ""; step++ {
					began := time.Now()
					next := servicetest.Must(f.Ingest.CleanRejected(t.Context(), target, from))(t)
					if took := time.Since(began); took > 10*time.Second || step == 50 || step == 0 && next == "" {
						t.Fatalf("step %d took %s, and left %q", step, took, next)
					}
					if step != c.lost {
						from = next
					}
					time.Sleep(c.pause)
				}
				f.Ingest.Queues = queues
				f.Clock.Advance(time.Hour)
				f.wantRejected(kept...)
			})
		})
	}
}

func TestAnOperatorIsToldThatAnErasureHidesRecords(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.refuse(slices.Repeat([]string{batch("a")}, 30), 0)
		f.Ingest.Queues = slowQueues{f.Ingest.Queues}
		servicetest.Must(f.Ingest.CleanRejected(t.Context(), f.prefixTarget("eu/"), ""))(t)
		if found, err := f.Ingest.Rejections(t.Context(), 100); !strings.Contains(fmt.Sprint(err), "an erasure or another command") {
			t.Errorf("listed %d of 30 records, with the error %v", len(found), err)
		}
	})
}

func TestAnErasureWaitsForWhatAnOperatorHolds(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.refuse([]string{`{"type":"a","namespace":"eu/1"}`}, 0)
		target := f.prefixTarget("eu/")
		var next string
		f.Ingest.Publish = func(context.Context, *access.Caller, string, ...event.Draft) ([]event.Event, error) {
			next = servicetest.Must(f.Ingest.CleanRejected(t.Context(), target, ""))(t)
			return nil, port.ErrBusy
		}
		if _, _, err := f.Ingest.Replay(t.Context()); !errors.Is(err, port.ErrBusy) || next == "" {
			t.Fatalf("during a redrive that ended in %v, the erasure took the queue for empty", err)
		}
		servicetest.Must(f.Ingest.CleanRejected(t.Context(), target, next))(t)
		f.wantRejected()
	})
}

type unsendable struct{ port.Queues }

func (unsendable) Send(context.Context, port.Queue, ...port.Message) error { return port.ErrBusy }

func TestARecordStaysUntilItsRestIsQueued(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		const mixed = `{"events":[{"type":"a","namespace":"eu/1"},{"type":"b"}]}`
		f.refuse([]string{mixed}, 0)
		f.Ingest.Queues = unsendable{f.Ingest.Queues}
		if _, err := f.Ingest.CleanRejected(t.Context(), f.prefixTarget("eu/"), ""); !errors.Is(err, port.ErrBusy) {
			t.Errorf("got %v, want the queue's error", err)
		}
		f.Clock.Advance(time.Hour)
		f.wantRejected(mixed)
	})
}
