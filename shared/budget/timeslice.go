package budget

import (
	"context"
	"time"
)

const (
	// shortWork is how long work may run before it needs the pool, so that most never waits.
	shortWork = 250 * time.Microsecond
	// sliceLength is how long it then runs before the next holder's turn.
	sliceLength = 2 * time.Millisecond
)

// A TimeSlicer shares the CPU pool out in short slices to work that is done in steps. The work calls
// Step before each, and Pause before it waits for anything and at its end. It is for one goroutine.
type TimeSlicer struct {
	pool   *Pool
	holder Holder
	now    func() time.Time

	// since is when the slice began, and zero during a pause.
	since time.Time
	// free is how much longer the work may run without the pool.
	free time.Duration
	held bool
}

// TimeSlicer returns a slicer that is paused.
func (p *Pool) TimeSlicer(holder Holder, now func() time.Time) TimeSlicer {
	return TimeSlicer{pool: p, holder: holder, now: now, free: shortWork}
}

// AssumeLong has even the next step wait for a turn, since one step may be long.
func (t *TimeSlicer) AssumeLong() { t.free = 0 }

// Step returns when the work may go on, which is at once unless its slice is over. It fails if ctx has ended.
func (t *TimeSlicer) Step(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	length := t.free
	if t.held {
		length = sliceLength
	}
	if !t.since.IsZero() && t.now().Sub(t.since) < length {
		return nil
	}
	t.Pause()
	if t.free <= 0 {
		if err := t.pool.Acquire(ctx, t.holder, 1); err != nil {
			return err
		}
		t.held = true
	}
	t.since = t.now()
	return nil
}

// Pause ends the slice, if one has begun.
func (t *TimeSlicer) Pause() {
	switch {
	case t.held:
		t.pool.Release(t.holder, 1)
	case !t.since.IsZero():
		t.free -= t.now().Sub(t.since)
	}
	t.held = false
	t.since = time.Time{}
}
