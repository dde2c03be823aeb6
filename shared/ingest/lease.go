package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// leaseTime outlasts the two minutes for which SQS hides what a reader received before it crashed.
	leaseTime = 150 * time.Second
	// leaseWait is how long a call waits for another's lease, and leasePoll how often it looks.
	leaseWait = 4 * time.Second
	leasePoll = 200 * time.Millisecond
)

var leaseKey = port.Key{Table: port.State, Partition: "rejected-lease", Sort: port.Only}

var errLeased = errors.New("an erasure or another command is going through the queue")

// A lease is the sole right to read the queue port.Rejected. Reading a message hides it, so without
// the lease an erasure could take the queue for empty while someone else held the messages that it is after.
type lease struct {
	// Until is when no message will be hidden any more.
	Until time.Time `json:"until"`
	// EmptyAt is when an erasure last found the queue empty.
	EmptyAt time.Time `json:"emptyAt,omitzero"`

	version port.Version
}

func (s *Service) readLease(ctx context.Context) (lease, error) {
	l, version, err := port.GetJSON[lease](ctx, s.Tables, leaseKey)
	l.version = version
	return l, err
}

// takeLease waits a little for the lease to be free, unless it still has the version own, and then holds it until some time.
func (s *Service) takeLease(ctx context.Context, own port.Version, until time.Time) (l lease, err error) {
	for range leaseWait / leasePoll {
		l, err = s.readLease(ctx)
		if err != nil {
			return l, err
		}
		if l.version == own || !l.Until.After(s.Clock.Now()) {
			err = s.holdLease(ctx, &l, until)
			if !port.IsConflict(err) {
				return l, err
			}
		}
		if err := port.Sleep(ctx, leasePoll); err != nil {
			return l, err
		}
	}
	return l, fmt.Errorf("%w, until %s or so", errLeased, l.Until.UTC().Format(time.RFC3339))
}

// holdLease moves the lease's end, unless it has been lost. The zero time frees it.
func (s *Service) holdLease(ctx context.Context, l *lease, until time.Time) error {
	l.Until = until
	write := port.PutJSON(leaseKey, l).If(l.version)
	err := s.Tables.Write(ctx, write)
	if err == nil {
		l.version = write.Version
	}
	return err
}

// sift is port.Sift under the lease, for an operator. It goes on without one that can't be written, since a listing needs no right to write.
func (s *Service) sift(ctx context.Context, visit port.Visitor) error {
	l, err := s.takeLease(ctx, port.Absent, s.Clock.Now().Add(leaseTime))
	if errors.Is(err, errLeased) {
		return err
	}
	if err != nil {
		s.Logger.WarnContext(ctx, "an erasure that runs now may miss the rejected records, since their lease can't be taken", "error", err)
		return port.Sift(ctx, s.Queues, port.Rejected, visit)
	}
	var lost error
	err = port.Sift(ctx, s.Queues, port.Rejected, func(batch []port.Received) ([]port.Received, bool, error) {
		if now := s.Clock.Now(); l.Until.Sub(now) < leaseTime-leaseWait {
			lost = s.holdLease(ctx, &l, now.Add(leaseTime))
		}
		if lost != nil {
			return batch, false, fmt.Errorf("renew the queue's lease: %w", lost)
		}
		return visit(batch)
	})
	// A lease that isn't freed runs out.
	_ = s.holdLease(context.WithoutCancel(ctx), &l, time.Time{})
	return err
}
