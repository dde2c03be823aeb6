// Package sweep is the function that runs each minute. It queues the retries that are about to be due, and works on erasures.
package sweep

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/failures"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/lambdaedge/invocation"
	"github.com/eventail-dev/eventail/shared/service"
)

// erasureTime leaves the rest of the function's minute for the last step that has begun.
const erasureTime = 45 * time.Second

// A Function is the sweep, as it is deployed.
type Function struct {
	*deployed.Function
	service *service.Service
}

// New adds the buckets that the environment names to the places that an erasure reaches.
func New(base *deployed.Function) (*Function, error) {
	f := &Function{Function: base}
	client := s3.NewFromConfig(f.AWS, func(o *s3.Options) {
		o.DisableLogOutputChecksumValidationSkipped = true // it would log a line that is not JSON
	})
	bucket := failures.Bucket{Client: client, Name: os.Getenv(setting.DispatchFailures), Clock: f.Clock}
	// Without the variable, erasures fail and the sweep goes on.
	f.Cleaners = append(f.Cleaners, bucket.OfLog(f.Backend.Tables))

	// A stack without outboxes has no bucket for them.
	bucket.Name = os.Getenv(setting.OutboxFailures)
	if bucket.Name != "" {
		outboxes, err := ingest.ParseSources(os.Getenv(setting.Outboxes))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setting.Outboxes, err)
		}
		f.Cleaners = append(f.Cleaners, bucket.OfOutboxes(outboxes, f.redact))
	}
	f.service = service.Around(f.Core)
	return f, nil
}

// redact finds the service only when it is called, since the service is made from its cleaners.
func (f *Function) redact(ctx context.Context, target erasure.Target, as ingest.Principal, record ingest.Record, since time.Time) (string, bool, error) {
	return f.service.Ingest.Redact(ctx, target, as, record, since)
}

// Handle does both jobs side by side, so that neither can use up the other's time.
func (f *Function) Handle(ctx context.Context) error {
	var erasing sync.WaitGroup
	erasing.Go(func() { f.Erase(ctx) })
	overdue, err := f.Deliveries.Sweep(ctx)
	erasing.Wait()
	// This comes last because its absence raises an alarm, and an erasure that kills the process logs no failure.
	f.Logger.InfoContext(ctx, "swept", setting.OverdueSeconds, overdue.Seconds())
	return err
}

// Erase works on the erasures that are due within erasureTime, and returns at once if there are none.
func (f *Function) Erase(ctx context.Context) {
	work, cancel := invocation.Work(ctx)
	defer cancel()
	err := f.service.Erasures.Work(work, f.Clock.Now().Add(erasureTime))
	if err != nil && ctx.Err() == nil {
		f.Logger.ErrorContext(ctx, setting.ErasureFailed, "error", err)
	}
}
