package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// One step of a scan ends at either of these, which is a second or two of work.
const (
	maxScanCommits = 500
	maxScanEvents  = 2000
)

// A scan is a range of the log to go through again, in the background. Each
// step queues the next before its own message is acknowledged, so a scan of any
// length survives crashes and fits into a Lambda's time.
type scan struct {
	After   uint64 `json:"after"`
	Through uint64 `json:"through"`
	// Round is that of a recovery's tasks. Without it, the commits are dispatched again.
	Round string `json:"round,omitempty"`
}

func (r scan) holds(position uint64) bool { return r.After < position && position <= r.Through }

// Redispatch dispatches the events recorded from since until before until
// again, or to the end if that is zero. A delivery that has a record is not repeated.
func (s *Service) Redispatch(ctx context.Context, org string, since, until time.Time) error {
	between, err := s.scanBetween(ctx, org, since, until)
	if err != nil {
		return err
	}
	return s.send(ctx, port.FirstAttempts, route{org: org}.scan(between)...)
}

func (s *Service) scanBetween(ctx context.Context, org string, since, until time.Time) (scan, error) {
	start, err := s.Log.Seek(ctx, org, since)
	if err != nil {
		return scan{}, err
	}
	end, err := s.Log.End(ctx, org)
	if err == nil && !until.IsZero() {
		end, err = s.Log.Seek(ctx, org, until)
	}
	return scan{After: start.Position, Through: end.Position}, err
}

// scan returns the message for a range, or none if that is empty.
func (r route) scan(rest scan) []port.Message {
	if rest.After >= rest.Through {
		return nil
	}
	m := r.message()
	m.Scan = rest
	return []port.Message{m.queued(0)}
}

// scan takes one step. All that it queues goes to the queue of retries, so that it delays no new event.
func (s *Service) scan(ctx context.Context, m message) error {
	if m.Scan.Round != "" {
		return s.recover(ctx, m)
	}
	commits, rest, err := s.scanStep(ctx, m.Org, m.Scan)
	if err != nil {
		return err
	}
	if err := s.dispatch(ctx, port.Retries, m.route(), commits); err != nil {
		return err
	}
	return s.send(ctx, port.Retries, m.route().scan(rest)...)
}

func (s *Service) scanStep(ctx context.Context, org string, rest scan) (commits []*eventlog.Commit, _ scan, _ error) {
	events, bytes := 0, 0
	for commit, err := range s.Log.Commits(ctx, org, rest.After+1, min(rest.Through, rest.After+maxScanCommits)) {
		if errors.Is(err, eventlog.ErrCursorExpired) {
			oldest, err := s.Log.Seek(ctx, org, time.Time{})
			rest.After = max(rest.After+1, oldest.Position)
			return commits, rest, err
		}
		if err != nil {
			return nil, rest, err
		}
		commits, rest.After = append(commits, commit), commit.Position
		if events, bytes = events+len(commit.Summaries), bytes+commit.Size(); events >= maxScanEvents || bytes >= eventlog.MaxPageBytes {
			break
		}
	}
	return commits, rest, nil
}

// recover queues a step's matching events. It ends the scan if the subscription is off again.
func (s *Service) recover(ctx context.Context, m message) error {
	sub, err := s.Subscriptions.Load(ctx, m.Org, m.Subscription)
	switch {
	case problem.Is(err, problem.CodeNotFound) || err == nil && !receives(sub.Subscription):
		return nil
	case err != nil:
		return err
	case sub.Order.On():
		return s.enlist(ctx, m)
	}
	commits, rest, err := s.scanStep(ctx, m.Org, m.Scan)
	if err != nil {
		return err
	}
	var tasks []task
	overtime := s.overtime()
	for _, commit := range commits {
		period := sub.At(commit.Position)
		if tasks, err = appendSelected(tasks, commit, period.For(sub.By)); err != nil {
			return err
		}
		if overtime() {
			rest.After = commit.Position
			break
		}
	}
	if err := s.send(ctx, port.Retries, m.route().messages(recovering(tasks, rest.Round))...); err != nil {
		return err
	}
	return s.send(ctx, port.Retries, m.route().scan(rest)...)
}

// recovering has the tasks start a round, unless their events have been delivered.
func recovering(tasks []task, round string) []task {
	for i := range tasks {
		tasks[i].turn, tasks[i].Recovering = turn{Round: round}, true
	}
	return tasks
}
