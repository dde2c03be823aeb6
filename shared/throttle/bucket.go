package throttle

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// A bucket holds up to a second's worth of tokens. The zero bucket is full.
type bucket struct {
	// Missing is how far from full it was at At. Past a second's worth, it is a debt.
	Missing float64   `json:"missing"`
	At      time.Time `json:"at"`
}

// refilled returns the bucket as it is now. Its time never goes back, so that processes whose clocks
// differ don't count the difference again at each turn, unless a clock was plainly set back.
func (b bucket) refilled(now time.Time, rate float64) bucket {
	elapsed := now.Sub(b.At)
	switch {
	case elapsed < -time.Second:
		return bucket{b.Missing, now}
	case elapsed < 0:
		return b
	}
	return bucket{max(b.Missing-elapsed.Seconds()*rate, 0), now}
}

// wait returns how long it is until the bucket has n tokens, or is full.
func (b bucket) wait(n, rate float64) time.Duration {
	short := b.Missing + min(n, rate) - rate
	return timeFor(max(short, 0), rate)
}

// timeFor rounds to microseconds, so that the error of floating point refuses nobody.
func timeFor(tokens, rate float64) time.Duration {
	return time.Duration(math.Round(tokens/rate*1e6)) * time.Microsecond
}

// A local is the account of a rate that only this process serves.
type local struct {
	clock port.Clock
	rate  float64

	mu     sync.Mutex
	bucket bucket
}

func (l *local) take(_ context.Context, n float64) (time.Duration, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket = l.bucket.refilled(l.clock.Now(), l.rate)
	wait := l.bucket.wait(n, l.rate)
	if wait == 0 {
		l.bucket.Missing += n
	}
	return wait, nil
}

func (l *local) refund(_ context.Context, n float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket.Missing = max(l.bucket.Missing-n, 0)
}
