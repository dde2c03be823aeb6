package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func tenantID(number int) string { return fmt.Sprintf("tenant-%03d", number) }

// addIdleTenants adds tenants whose ordered subscription has been sent one event, and has passed another.
func (r sweepRig) addIdleTenants(from, to int) {
	for i := from; i < to; i++ {
		servicetest.Must(r.Organizations.PutOrganization(r.T.Context(), r.Admin, tenantID(i), access.OrganizationChange{}, etag.Always))(r.T)
		r.subscribeInOrderAs(r.adminOf(i), "a")
		r.publishIn(i, "a")
	}
	r.Work()
	for i := from; i < to; i++ {
		r.publishIn(i, "unwanted")
	}
	r.Work()
	r.sweep(5 * time.Minute)
	r.Sent = nil
}

func (r sweepRig) adminOf(tenant int) *access.Caller {
	return servicetest.Must(r.Directory.Named(r.T.Context(), tenantID(tenant), "admin"))(r.T)
}

func (r sweepRig) publishIn(tenant int, eventType string) (id string) {
	draft := event.Draft{Meta: event.Meta{Type: eventType}, Data: []byte("1")}
	return servicetest.Must(r.Events.Publish(r.T.Context(), r.adminOf(tenant), "", draft))(r.T)[0].ID
}

// leaveWork records an event as the last release may leave it: dispatched, with its wake lost, and not in the sweep's index.
func (r sweepRig) leaveWork(tenant int) (id string) {
	defer r.Tables.TakeCommits()
	return r.publishIn(tenant, "a")
}

// dearestSweep returns the most reads and writes of each kind that any sweep of a whole pass makes, each in a new process.
func (r sweepRig) dearestSweep(tenants int) (most map[string]int) {
	most = map[string]int{}
	for range tenants/100 + 1 {
		r.Restart(0)
		r.sweep(time.Minute)
		for kind, count := range r.meter.reads {
			most["read "+kind] = max(most["read "+kind], count)
		}
		for kind, count := range r.meter.writes {
			most["write "+kind] = max(most["write "+kind], count)
		}
		if cached := r.Core.Rosters.Bytes(); cached > 0 {
			r.T.Errorf("the sweep left %d bytes of idle tenants in the cache", cached)
		}
	}
	return most
}

func TestMoreIdleTenantsMakeNoSweepDearer(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.addIdleTenants(0, 200)
		firstOfFew, laterOfFew := r.dearestSweep(200), r.dearestSweep(200)
		r.addIdleTenants(200, 400)
		firstOfMany, laterOfMany := r.dearestSweep(400), r.dearestSweep(400)
		if !maps.Equal(firstOfFew, firstOfMany) || !maps.Equal(laterOfFew, laterOfMany) {
			r.T.Errorf("with 200 tenants, a sweep took\n%v\nand then\n%v\nbut with 400\n%v\nand then\n%v", firstOfFew, laterOfFew, firstOfMany, laterOfMany)
		}
		if laterOfMany["read head"] != 100 || laterOfMany["read commit"]+laterOfMany["read principals-digest"]+laterOfMany["write line"] > 0 {
			r.T.Errorf("a later pass took %v, want 100 heads, and nothing for the cursors that the first pass stored", laterOfMany)
		}
		r.wantSweepToRead(map[string]int{})
	})
}

func TestAPassFindsWhatTheLastReleaseLeft(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.addIdleTenants(0, 250)
		r.Restart(0)
		r.sweep(time.Minute) // it has the first hundred behind it when the service is rolled back
		behind, ahead := r.leaveWork(5), r.leaveWork(249)
		for range 2 {
			r.Restart(0)
			r.sweep(time.Minute)
		}
		r.Work()
		r.WantSent(ahead)
		r.Clock.Advance(time.Hour)
		r.Work()
		r.WantSent(ahead, behind)
	})
}

// unreadable fails each read of one item.
type unreadable struct {
	port.Tables
	partition string
}

func (u unreadable) Get(ctx context.Context, key port.Key) (port.Item, error) {
	if key.Partition == u.partition {
		return port.Item{}, errors.New("damaged")
	}
	return u.Tables.Get(ctx, key)
}

func TestAnOrganizationThatCannotBeReadHoldsUpNoPass(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.addIdleTenants(0, 101)
		first, last := r.leaveWork(0), r.leaveWork(100)
		r.Tables.Tables = unreadable{r.meter, "head/" + tenantID(0)}
		r.sweep(time.Hour)
		if _, err := r.Deliveries.Sweep(r.T.Context()); err == nil {
			r.T.Error("the next sweep did not report it")
		}
		r.Tables.Tables = r.meter
		r.Clock.Advance(10 * time.Minute)
		r.Work()
		r.WantSent(first, last)
	})
}
