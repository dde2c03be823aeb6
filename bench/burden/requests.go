package burden

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// idleCores is the most that clients may cost while they only wait, or once they have gone.
const idleCores = 0.1

// narrow has connections with a small window, so that the kernel doesn't take a whole answer off the server's hands.
var narrow = &http.Transport{
	DisableKeepAlives:  true,
	DisableCompression: true,
	DialContext: (&net.Dialer{Control: func(_, _ string, conn syscall.RawConn) error {
		var setErr error
		err := conn.Control(func(fd uintptr) {
			setErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16<<10)
		})
		return errors.Join(err, setErr)
	}}).DialContext,
}

// whileClientsRun runs that many clients until watch returns, and then closes their connections.
func whileClientsRun(ctx context.Context, count int, client func(ctx context.Context, i int) error, watch func(context.Context) error) error {
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	return each(connected, count+1, count+1, func(ctx context.Context, i int) error {
		if i == count {
			defer disconnect()
			return watch(ctx)
		}
		err := client(ctx, i)
		if connected.Err() != nil {
			return nil
		}
		return err
	})
}

// slowReaders read 40 KB a second.
func slowReaders(b *testing.B, stage *Stage) Round {
	return slowClients(b, stage, 200, "/v1/events?limit=1000&cursor=", func(ctx context.Context, page io.Reader) {
		for Sleep(ctx, 200*time.Millisecond) == nil {
			if _, err := io.CopyN(io.Discard, page, 8<<10); err != nil {
				return // a server may give up on a slow client
			}
		}
	})
}

func stalledReplays(b *testing.B, stage *Stage) Round {
	return slowClients(b, stage, 500, "/v1/streams/events?lastEventId=", func(ctx context.Context, _ io.Reader) { <-ctx.Done() })
}

// slowClients start at different events of a log of 67 MB, which is more than the server caches.
func slowClients(b *testing.B, stage *Stage, clients int, path string, take func(context.Context, io.Reader)) Round {
	customer := stage.NewCustomer(b)
	check(b, customer.fill(stage.ctx, batchOf(noise, 200, randomText(4200)), 80))
	starts := customer.ids()[:14_000]
	return func(ctx context.Context, _ int) (Finding, error) {
		var answered atomic.Int64
		err := whileClientsRun(ctx, clients, func(ctx context.Context, i int) error {
			body, err := customer.open(ctx, request{method: http.MethodGet, path: path + starts[i*len(starts)/clients], via: narrow})
			if err != nil {
				return err
			}
			defer body.Close()
			answered.Add(1)
			take(ctx, body)
			return nil
		}, func(ctx context.Context) error { return Sleep(ctx, watched) })
		return Finding{Text: fmt.Sprint(answered.Load(), " are being answered"), Missed: answered.Load() == 0}, err
	}
}

func largePublishes(b *testing.B, stage *Stage) Round {
	const publishers = 200
	customer, batch := stage.NewCustomer(b), batchOf(noise, 4, randomText(262_000))
	return func(ctx context.Context, _ int) (Finding, error) {
		started := time.Now()
		err := each(ctx, publishers, publishers, func(ctx context.Context, _ int) error {
			_, err := customer.publish(ctx, batch)
			return err
		})
		return Finding{Text: "All are recorded after " + Spell(time.Since(started))}, err
	}
}

// longScans look for a type that the log doesn't have, so each reads all of its 200,000 events.
func longScans(b *testing.B, stage *Stage) Round {
	customer := stage.NewCustomer(b)
	check(b, customer.fill(stage.ctx, batchOf(noise, 500, randomText(40)), 400))
	awaitDispatch(b, stage, customer)
	return func(ctx context.Context, _ int) (Finding, error) {
		cost, err := stage.costOfClients(ctx, 100, 0, func(ctx context.Context, i int) error {
			return customer.getForEver(ctx, fmt.Sprint("/v1/events?latest=true&types=absent", i))
		})
		return Finding{Text: cost.String(), Missed: cost.closed > idleCores}, err
	}
}

// idlePolls wait for a type that never comes, while their organization publishes five events of another a second.
func idlePolls(b *testing.B, stage *Stage) Round {
	const polls, opening = 5000, 3 * time.Second
	customer, unmatched := stage.NewCustomer(b), batchOf(noise, 1, randomText(40))
	return func(ctx context.Context, round int) (Finding, error) {
		settling := opening + time.Second
		if round > 0 {
			settling += time.Minute // in a long run they stay, and each asks again as its wait ends
		}
		ids, err := customer.publish(ctx, unmatched)
		if err != nil {
			return Finding{}, err
		}
		poll := func(ctx context.Context, i int) error {
			if err := Sleep(ctx, opening*time.Duration(i)/polls); err != nil {
				return err
			}
			return customer.getForEver(ctx, "/v1/events?wait=20&types=absent&cursor="+ids[0])
		}
		stopPublishing := customer.keepPublishing(ctx, unmatched, time.Second/5)
		cost, err := stage.costOfClients(ctx, polls, settling, poll)
		return Finding{
			Text:   cost.String(),
			Missed: max(cost.open, cost.closed) > idleCores || stage.Refusals() > 0, // after a refusal, it is the cost of fewer polls
		}, errors.Join(err, stopPublishing())
	}
}

// keepPublishing publishes a batch after each pause. Stopping it lets the last publish get its answer.
func (c *Customer) keepPublishing(ctx context.Context, batch []byte, pause time.Duration) (stop func() error) {
	going, cancel := context.WithCancel(ctx)
	var publishing errgroup.Group
	publishing.Go(func() (err error) {
		for err == nil && Sleep(going, pause) == nil {
			_, err = c.publish(ctx, batch)
		}
		return err
	})
	return func() error {
		cancel()
		return publishing.Wait()
	}
}

// getForEver makes one request after another until one fails.
func (c *Customer) getForEver(ctx context.Context, path string) error {
	for {
		if err := c.call(ctx, http.MethodGet, path, nil, nil); err != nil {
			return err
		}
	}
}

// A cost is the cores that the server uses beyond its work without the clients, while clients are connected and once they have gone.
type cost struct{ open, closed float64 }

func (c cost) String() string {
	return fmt.Sprintf("%s, and %s once they close", ofACore(c.open), ofACore(c.closed))
}

// costOfClients leaves out the time that the clients take to connect, and the second after they close.
func (s *Stage) costOfClients(ctx context.Context, count int, connecting time.Duration, client func(ctx context.Context, i int) error) (cost, error) {
	const sample = 2 * time.Second
	var open float64
	before, beforeErr := s.coresOver(ctx, time.Second, sample)
	openErr := whileClientsRun(ctx, count, client, func(ctx context.Context) (err error) {
		open, err = s.coresOver(ctx, connecting, watched)
		return err
	})
	closed, closedErr := s.coresOver(ctx, time.Second, sample)
	usual := min(before, idleCores) // any more was something else, such as a compaction
	return cost{max(open-usual, 0), max(closed-usual, 0)}, errors.Join(beforeErr, openErr, closedErr)
}
