package budget

import (
	"context"
	"time"
)

// sliceTime is how long a job keeps its place while others may be waiting.
const sliceTime = 2 * time.Millisecond

// A Slicer runs one long job in time slices, each of which takes a place in the pool Budget.CPU.
type Slicer struct {
	pool   *Pool
	holder Holder
	// since is when the present slice began, or zero between slices.
	since time.Time
}

// Slicer returns a slicer for one of the holder's jobs. The caller must Stop it.
func (b *Budget) Slicer(holder Holder) *Slicer { return &Slicer{pool: b.CPU, holder: holder} }

// Yield is called before each small piece of the job. Unless the present slice has time left, it waits for the next.
func (s *Slicer) Yield(ctx context.Context) error {
	if !s.since.IsZero() && time.Since(s.since) < sliceTime {
		return nil
	}
	s.Stop()
	if err := s.pool.Acquire(ctx, s.holder, 1); err != nil {
		return err
	}
	s.since = time.Now()
	return nil
}

// Stop ends the present slice, as a job must before it waits for anything else.
func (s *Slicer) Stop() {
	if !s.since.IsZero() {
		s.pool.Release(s.holder, 1)
		s.since = time.Time{}
	}
}
