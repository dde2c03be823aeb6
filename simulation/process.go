package simulation

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// maxSkew is how far a process's clock may be from the true time, either way.
const maxSkew = 500 * time.Millisecond

// A process is one running copy of the service, with its own caches and clock.
type process struct {
	*service.Service
	core *core.Core
	w    *world
	name string
	skew time.Duration
	// A dead process runs on, but none of its calls has any effect, and nobody hears its answers.
	dead bool
}

// anyProcess returns a process that is alive, as a load balancer would.
func (w *world) anyProcess() *process {
	slot := &w.processes[w.random.IntN(len(w.processes))]
	if *slot == nil || (*slot).dead {
		*slot = w.newProcess()
	}
	return *slot
}

func (w *world) newProcess() *process {
	w.spawned++
	p := &process{w: w, name: "process " + strconv.Itoa(w.spawned)}
	if w.strikes(clockSkew) {
		p.skew = w.upTo(2*maxSkew) - maxSkew
	}
	p.core = core.New(port.Backend{Tables: tablesPort{p}, Queues: queuesPort{p}, Sealer: plainSealer{}, Shared: true}, service.Config{
		Retention:     w.retention,
		RetrySchedule: retrySchedule,
		Guard:         webhook.Guard{Dialer: noNetwork{}, AllowLoopback: true},
		Sender:        senderPort{p},
		Clock:         p,
		Logger:        slog.New(slog.DiscardHandler),
	})
	p.Service = service.Around(p.core)
	return p
}

// invoke has some process handle a request of the actor's.
func (w *world) invoke(ctx context.Context, handle func(*process) error) error {
	p := w.anyProcess()
	err := handle(p)
	if w.resume(ctx); p.dead {
		return errKilled
	}
	return err
}

// insist invokes until the request succeeds. Only a fault may make it fail.
func (w *world) insist(ctx context.Context, what string, handle func(*process) error) {
	for w.expectSuccess(ctx, what, handle) != nil {
		w.sleep(ctx, time.Second)
	}
}

// expectSuccess is invoke for a request that only a fault may make fail.
func (w *world) expectSuccess(ctx context.Context, what string, handle func(*process) error) error {
	upsets := w.upsets
	err := w.invoke(ctx, handle)
	if err != nil && w.upsets == upsets && !errors.Is(err, errKilled) {
		w.failf("%s failed without a fault: %w", what, err)
	}
	return err
}

// call parks a call to a port. The process may be killed just before it.
func (p *process) call(ctx context.Context, what string, perform func() error) (err error) {
	p.w.park(p.name+", "+actorOf(ctx)+": "+what, func() {
		// The die is cast even for the dead, so that calls with one name all draw alike.
		if p.w.strikes(kill) {
			p.dead = true
		}
		switch {
		case p.dead || p.w.failure != nil:
			err = errKilled
		case ctx.Err() != nil:
			err = ctx.Err()
		default:
			err = perform()
		}
		if errors.Is(err, errNoAnswer) || errors.Is(err, port.ErrBusy) {
			p.w.upsets++
		}
	})
	return err
}

// Now implements port.Clock.
func (p *process) Now() time.Time { return time.Now().Add(p.skew) }

// Jitter implements port.Clock. It draws on the time, not on a sequence, because callers don't park for it.
func (p *process) Jitter(limit time.Duration) time.Duration {
	return time.Duration(rand.NewPCG(p.w.seed, uint64(p.Now().UnixNano())).Uint64() % uint64(limit+1))
}

// eventsIn names the events whose ids are in a text by their places alone, since the rest of an id is random.
func eventsIn(text string) string {
	const prefix, placeLength = "evt_", 12
	var places strings.Builder
	for _, rest := range strings.Split(text, prefix)[1:] {
		places.WriteString(" " + prefix + strings.TrimLeft(rest[:placeLength], "0"))
	}
	return places.String()
}

type plainSealer struct{}

func (plainSealer) Seal(_ context.Context, _ string, plaintext []byte) ([]byte, error) {
	return plaintext, nil
}

func (plainSealer) Open(_ context.Context, _ string, sealed []byte) ([]byte, error) {
	return sealed, nil
}

type noNetwork struct{}

func (noNetwork) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("the simulation has no network")
}
