package budget

import (
	"context"
	"time"
)

const (
	// sliceTime is how long a job keeps its place while others may be waiting.
	sliceTime = 2 * time.Millisecond
	// shortJob is how long a job that may be short runs without a place, so that most never wait.
	shortJob = 250 * time.Microsecond
	// longestSlice is what Go lets a goroutine run at once. A slice that took longer was kept waiting.
	longestSlice = 10 * time.Millisecond
)

// A Slicer runs one job in time slices, each of which takes a place in the pool Budget.CPU. It is for one goroutine.
type Slicer struct {
	pool   *Pool
	holder Holder
	now    func() time.Time

	// since is when the present slice began, or zero between slices.
	since time.Time
	// free is how much longer the job may run without a place.
	free time.Duration
	held bool
}

// Slicer returns a slicer for one of the holder's long jobs. The caller must Stop it.
func (b *Budget) Slicer(holder Holder) *Slicer {
	return &Slicer{pool: b.CPU, holder: holder, now: time.Now}
}

// LazySlicer is Slicer for a job that needs no place until it has proved long.
func (b *Budget) LazySlicer(holder Holder, now func() time.Time) *Slicer {
	return &Slicer{pool: b.CPU, holder: holder, now: now, free: shortJob}
}

// AssumeLong has the job take a place from its next piece on.
func (s *Slicer) AssumeLong() { s.free = 0 }

// Yield is called before each small piece of the job. Unless the present slice
// has time left, it waits for the next. It fails if ctx has ended.
func (s *Slicer) Yield(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	length := s.free
	if s.held {
		length = sliceTime
	}
	if !s.since.IsZero() && s.now().Sub(s.since) < length {
		return nil
	}
	s.Stop()
	if s.free <= 0 {
		if err := s.pool.Acquire(ctx, s.holder, 1); err != nil {
			return err
		}
		s.held = true
	}
	s.since = s.now()
	return nil
}

// Stop ends the present slice, as a job must before it waits for anything else.
func (s *Slicer) Stop() {
	switch {
	case s.held:
		s.release()
	case !s.since.IsZero():
		s.free -= s.now().Sub(s.since)
	}
	s.held = false
	s.since = time.Time{}
}

// release gives the place back. While the processor is short, all of the organization's long jobs then rest.
func (s *Slicer) release() {
	rest := time.Duration(s.pool.shortage()) * min(s.now().Sub(s.since), longestSlice)
	if rest > 0 {
		s.pool.suspend(s.holder.Org, rest)
	}
	s.pool.Release(s.holder, 1)
}
