package porttest

import (
	"sync/atomic"
	"time"
)

// A Clock is the port.Clock of tests. It has no time of its own: it reads package
// time, which testing/synctest fakes, and adds no jitter. So a test runs in a
// bubble, and lets time pass with time.Sleep.
type Clock struct{ offset atomic.Int64 }

// Now implements port.Clock.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Jitter implements port.Clock.
func (*Clock) Jitter(time.Duration) time.Duration { return 0 }

// Advance sets the clock forward by d, or back, and fires no timer. It is for what a
// sleep can't do: going back, and passing hours or days beside an embedded store.
// Pebble has a 100 ms ticker, so sleeping through one day takes seconds of real time.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }
