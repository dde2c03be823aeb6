package notice_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

func TestADisablingIsAnnouncedOnceWhereverTheProcessDies(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for writes := range 4 {
			r := deliverytest.New(t)
			r.Answers(http.StatusGone)
			sub := r.Subscribe("a")
			r.PublishMany(1)
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
			messages := r.Drain(port.FirstAttempts)
			r.Tables.OnWrite = func(apply func() error) error {
				if writes--; writes < 0 {
					return errors.New("killed")
				}
				return apply()
			}
			if r.Deliveries.Deliver(t.Context(), messages)[0] == nil {
				t.Fatal("the message was acknowledged")
			}
			r.Tables.OnWrite = nil
			servicetest.Check(t, r.Deliveries.Deliver(t.Context(), messages)[0])
			if got := len(r.Logged(event.TypeSubscriptionDisabled)); got != 1 || r.Load(sub).DisabledReason != subscription.ReasonGone {
				t.Errorf("got %d events and the reason %q, want 1 and gone", got, r.Load(sub).DisabledReason)
			}
			r.WantStatus(sub, record.Failed, 1)
		}
	})
}

func TestFailingToDeliverANoticeRecordsNoOther(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Second)
		r.Answers(http.StatusInternalServerError)
		sub := r.Subscribe("*")
		r.PublishMany(1)
		r.Pass(10*time.Second, time.Second)
		r.WantStatus(sub, record.Failed, 2)
		if got := len(r.Logged(event.TypeDeliveryFailed)); got != 1 {
			t.Errorf("got %d notices, want 1", got)
		}
	})
}
