package flow

import (
	"time"

	"golang.org/x/sync/semaphore"
)

// A window is a semaphore whose size can change: it has MaxConcurrency places, and withholds those beyond its size.
// Its Limiter's mutex guards all but the semaphore.
type window struct {
	places         *semaphore.Weighted
	size, withheld int
	// users are sending or waiting, as someone has been without a break since openedAt.
	users    int
	openedAt time.Time
}

func newWindow(size int) *window {
	w := &window{places: semaphore.NewWeighted(MaxConcurrency), withheld: MaxConcurrency, openedAt: time.Now()}
	w.places.TryAcquire(MaxConcurrency)
	w.resize(size)
	return w
}

// resize grows the window at once, and shrinks it as places are given back.
func (w *window) resize(size int) {
	w.size = size
	w.giveBack(0)
}

func (w *window) giveBack(n int) {
	w.withheld += n
	surplus := w.withheld - (MaxConcurrency - w.size)
	if surplus > 0 {
		w.withheld -= surplus
		w.places.Release(int64(surplus))
	}
}

// borrow takes one of the withheld places, if there is one.
func (w *window) borrow() bool {
	if w.withheld == 0 {
		return false
	}
	w.withheld--
	return true
}
