package sweep

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery"
	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// A fixture is the function on a store in memory, with a cleaner in place of the buckets.
type fixture struct {
	*servicetest.Fixture
	t        *testing.T
	function *Function
	log      strings.Builder
}

func newFixture(t *testing.T, clean func(context.Context) error) *fixture {
	f := &fixture{t: t, Fixture: servicetest.New(t, service.Config{Cleaners: []erasure.Cleaner{{
		Name: "bucket", Late: true,
		Clean: func(ctx context.Context, _ erasure.Target, _ string) (string, error) { return "", clean(ctx) },
	}}})}
	f.Core.Logger = slog.New(slog.NewJSONHandler(&f.log, nil))
	f.function = &Function{Function: &deployed.Function{Core: f.Core}, service: f.Service}
	return f
}

func (f *fixture) request() *erasure.Job {
	id := f.Publish(`{"type":"a"}`).ID
	return servicetest.Must(f.Erasures.Erase(f.t.Context(), f.Admin, erasure.Request{EventIDs: []string{id}}, ""))(f.t)
}

// minute invokes the function as its schedule does, and lets the rest of the minute pass. It returns how long the function ran, and what it logged.
func (f *fixture) minute() (billed time.Duration, log string) {
	f.log.Reset()
	began := time.Now()
	ctx, cancel := context.WithTimeout(f.t.Context(), delivery.SweepInterval)
	defer cancel()
	if err := f.function.Handle(ctx); err != nil || ctx.Err() != nil || !strings.Contains(f.log.String(), setting.OverdueSeconds) {
		f.t.Fatalf("the invocation ended after %s with the error %v, and logged %s", time.Since(began), err, &f.log)
	}
	billed = time.Since(began)
	<-ctx.Done()
	return billed, f.log.String()
}

func TestASmallErasureIsDoneWithinTwoMinutesWheneverItIsAskedFor(t *testing.T) {
	for _, second := range []int{1, 14, 16, 29, 31, 46, 59} {
		servicetest.InBubble(t, func(t *testing.T) {
			f := newFixture(t, func(ctx context.Context) error { return port.Sleep(ctx, 5*time.Second) })
			requested := make(chan *erasure.Job, 1)
			time.AfterFunc(time.Duration(second)*time.Second, func() { requested <- f.request() })
			f.minute()
			f.minute()
			job := servicetest.Must(f.Erasures.Get(t.Context(), f.Admin, (<-requested).ID))(t)
			if !job.IsDone() {
				t.Errorf("an erasure from second %d is still running at the end of the next minute", second)
			}
			if billed, _ := f.minute(); billed > 0 {
				t.Errorf("with nothing due, the function ran for %s", billed)
			}
		})
	}
}

func TestASweepThatDiedInAnErasureWouldNotHaveReported(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		var f *fixture
		logged := "the cleaner was not called"
		f = newFixture(t, func(context.Context) error {
			logged = f.log.String()
			return nil
		})
		f.request()
		f.minute()
		if logged != "" {
			t.Errorf("half a minute into the sweep: %s", logged)
		}
	})
}

func TestAnErasureThatKeepsFailingIsLoggedOftenEnoughForItsAlarm(t *testing.T) {
	for name, clean := range map[string]func(context.Context) error{
		"it is refused": func(context.Context) error { return errors.New("AccessDenied") },
		"it hangs":      func(ctx context.Context) error { return port.Sleep(ctx, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				f := newFixture(t, clean)
				f.request()
				// The alarm wants three minutes out of twenty, so six in a row must never be quiet. The wait is at its longest after ten.
				quiet := 0
				for minute := range 20 {
					quiet++
					if _, log := f.minute(); strings.Contains(log, `"msg":"`+setting.ErasureFailed+`"`) {
						quiet = 0
					}
					if quiet == 6 {
						t.Fatalf("nothing was logged in the six minutes up to minute %d", minute)
					}
				}
			})
		})
	}
}
