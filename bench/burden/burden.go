// Package burden is what one customer can do to a server, and what shows whether another customer notices.
//
// A Stage is a server under caps. A Kind of burden prepares its own organization there, and is then imposed in
// rounds: one for a row of the isolation table, or many beside all the others. A Probe is the neighbour.
package burden

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/bench/table"
)

// A Kind is one row of the isolation table.
type Kind struct {
	Name, Title string
	// Prepare sets the burden up. The server is restarted after it, so its caches are cold and it sweeps.
	Prepare func(*testing.B, *Stage) Round
	// OpenFiles is the server's cap on descriptors.
	OpenFiles int
	// Must is what the neighbour's p99 has to stay under.
	Must Delays
	// Every is the time between the starts of rounds in a long run. It bounds what is stored, and so has to be checked.
	Every time.Duration
}

// A Round imposes a burden once, and returns when that is over. Rounds are numbered from 0.
// An error is a broken promise, whatever else the server is doing.
type Round func(ctx context.Context, number int) (Finding, error)

// A Finding is a burden's own measure. It means something only if the burden was the server's only one.
type Finding struct {
	Text   string
	Missed bool
}

// Delays are the times from the start of a publish to its answer, and to its webhook.
type Delays struct{ Publish, Webhook time.Duration }

// Under reports whether both delays are less than the limit's.
func (d Delays) Under(limit Delays) bool {
	return d.Publish < limit.Publish && d.Webhook < limit.Webhook
}

const (
	// FewFiles is the usual cap on descriptors, and ManyFiles one with room for 5,000 long polls.
	FewFiles, ManyFiles = 4096, 16384

	// watched is how long a burden that has no end of its own lasts.
	watched = 10 * time.Second
)

var (
	// Tolerable is the least that any neighbour may expect.
	Tolerable      = Delays{time.Second, time.Second}
	quickPublishes = Delays{100 * time.Millisecond, time.Second}
	unnoticed      = Delays{100 * time.Millisecond, 100 * time.Millisecond}
)

// Kinds is every burden.
var Kinds = []Kind{
	{"none", "Nothing", nothing, FewFiles, unnoticed, time.Hour},
	{"hanging", "2,000 subscriptions to a socket that never answers, and 100 events", hangingReceivers, FewFiles, unnoticed, 4 * time.Minute},
	{"fan-out", "A batch of 500 events to 1,000 subscriptions", wideFanOut, FewFiles, quickPublishes, 0},
	{"filters", "20 filters with a nested `exists`, and 500 events with lists of 200", costlyFilters, FewFiles, Tolerable, 0},
	{"readers", "200 slow readers of a 4 MB page, with a cold cache", slowReaders, FewFiles, Tolerable, 0},
	{"publishers", "200 publishers of 1 MiB", largePublishes, FewFiles, Tolerable, 2 * time.Minute},
	{"replays", "500 stalled replays", stalledReplays, FewFiles, Tolerable, 0},
	{"streams", "100 organizations each stream 4.5 MB to a prompt client", busyStreams, FewFiles, Tolerable, 4 * time.Minute},
	{"ordered", "300 ordered subscriptions that match none of 100,000 events", idleCursors, FewFiles, Tolerable, time.Minute},
	{"latest", "100 `latest=true` reads of a long log", longScans, FewFiles, quickPublishes, 0},
	{"polls", "5,000 idle long polls", idlePolls, ManyFiles, quickPublishes, 0},
	{"churn", "Creates and deletes 10,000 subscriptions", churn, FewFiles, Tolerable, 4 * time.Minute},
	{"raised", "Queues 300 events at `rateLimit: 1`, then raises or clears it", raisedRate, FewFiles, Tolerable, 0},
	{"drained", "Drains a backlog of 5,000, and sets the limit again", drainedBacklog, FewFiles, Tolerable, time.Minute},
}

func nothing(_ *testing.B, stage *Stage) Round {
	return func(ctx context.Context, _ int) (Finding, error) {
		cores, err := stage.coresOver(ctx, 0, watched)
		return Finding{Text: ofACore(cores)}, err
	}
}

// each calls do for every number below count, with that many calls at once, until one fails.
func each(ctx context.Context, count, atOnce int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// Sleep waits for that long, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Spell gives a duration in milliseconds or seconds, to three digits.
func Spell(d time.Duration) string {
	if d < time.Second {
		return table.Number(d.Seconds()*1000) + " ms"
	}
	return table.Number(d.Seconds()) + " s"
}

func ofACore(cores float64) string { return fmt.Sprintf("%.0f%% of a core", 100*cores) }

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
