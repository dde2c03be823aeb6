package eventail

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	firstWait   = 500 * time.Millisecond
	longestWait = 16 * time.Second
)

// A lostError is a connection's failure, which leaves the request's outcome unknown.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// worthRetrying reports whether another attempt is safe and may succeed. A 429 has changed nothing, so it always is.
func worthRetrying(err error, repeatable bool) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && refusal.Status == http.StatusTooManyRequests || repeatable && outcomeUnknown(err)
}

// outcomeUnknown reports whether an attempt that failed in this way may still have taken effect.
func outcomeUnknown(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	_, lost := errors.AsType[lostError](err)
	return lost
}

// backOff waits after a failure.
func backOff(ctx context.Context, earlierFailures int, failure error) error {
	return waitOut(ctx, pause(earlierFailures, failure), failure)
}

// pause is twice as long for each earlier failure, with jitter, and at least the failure's Retry-After.
func pause(earlierFailures int, failure error) time.Duration {
	ceiling := min(firstWait<<min(earlierFailures, 10), longestWait)
	wait := ceiling/2 + rand.N(ceiling/2)
	if refusal, ok := errors.AsType[*Error](failure); ok {
		wait = max(wait, refusal.RetryAfter)
	}
	return wait
}

func waitOut(ctx context.Context, wait time.Duration, failure error) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return errors.Join(ctx.Err(), failure)
	}
}
