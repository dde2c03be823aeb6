// Package dispatch turns commits and ranges of the log into messages for the subscriptions that are owed their events.
//
//	                                   ┌─ unordered ──────────────────────▶ tasks
//	commits ──▶ for each subscription ─┼─ ordered ────────────────────────▶ one wake
//	   ▲                               └─ a content filter, out of time ──▶ a range ─┐
//	   └───────────────────────────────── Redispatch ────────────────────────────────┘
//
// An event is matched against the selection that was in force when it was recorded, so dispatching
// late or twice gives the same tasks. Dispatch writes no records: the worker drops the repeats.
package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// maxUnsentMessages bounds the memory that a wide fan-out takes.
	maxUnsentMessages = 1000
	// filterTime is how long one call may go on starting commits. Only costly content filters come near it.
	filterTime = time.Second
)

// A Dispatcher queues the work that the log's commits call for.
type Dispatcher struct {
	Log           *eventlog.Log
	Directory     *access.Directory
	Subscriptions *subscription.Store
	Queue         *schedule.Queue
	Clock         port.Clock
}

// StartFilterTimer returns a function that reports whether its caller has spent its time on content filters.
func StartFilterTimer(clock port.Clock) (outOfTime func() bool) {
	started := clock.Now()
	return func() bool { return clock.Now().Sub(started) > filterTime }
}

// Dispatch queues the first attempts for these items from the Log table's change stream.
func (d *Dispatcher) Dispatch(ctx context.Context, items []port.Item) error {
	byOrg := map[string][]*eventlog.Commit{}
	for _, item := range items {
		commit, err := eventlog.DecodeCommit(item)
		if err != nil {
			return err
		}
		byOrg[commit.Org] = append(byOrg[commit.Org], commit)
	}
	for _, org := range slices.Sorted(maps.Keys(byOrg)) {
		if err := d.dispatch(ctx, port.FirstAttempts, subscription.Key{Org: org}, byOrg[org]); err != nil {
			return err
		}
	}
	return nil
}

// dispatch is for one subscription or, if the key has no ID, for all of the organization's.
func (d *Dispatcher) dispatch(ctx context.Context, queue port.Queue, to subscription.Key, commits []*eventlog.Commit) error {
	subs, err := d.Subscriptions.Candidates(ctx, to.Org, commits)
	if err != nil || len(subs) == 0 {
		return err
	}
	principals, err := d.Directory.Principals(ctx, to.Org)
	if err != nil {
		return err
	}
	outOfTime := StartFilterTimer(d.Clock)
	if to.ID != "" && len(commits) == 1 {
		// owed puts work off as a range of one commit for one subscription. Putting that off again would never end.
		outOfTime = func() bool { return false }
	}
	var unsent []schedule.Message
	for _, sub := range subs {
		if to.ID != "" && to.ID != sub.ID {
			continue
		}
		messages, err := owed(subscription.Owned{Subscription: sub, By: principals.Caller(sub.Owner)}, commits, outOfTime)
		if err != nil {
			return err
		}
		unsent = append(unsent, messages...)
		if len(unsent) >= maxUnsentMessages {
			if err := d.Queue.Send(ctx, queue, unsent...); err != nil {
				return err
			}
			unsent = nil
		}
	}
	return d.Queue.Send(ctx, queue, unsent...)
}

// owed returns messages for the events that sub selected when they were recorded, and that its owner may see.
// Once out of time, it leaves content filters to the subscription's own messages, so that they hold up nobody else.
func owed(sub subscription.Owned, commits []*eventlog.Commit, outOfTime func() bool) (messages []schedule.Message, err error) {
	var tasks []record.Task
	wake := false
	for _, commit := range commits {
		period := sub.At(commit.Position)
		ordered := sub.Order.Covers(commit.Position)
		putOff := period.Expression != "" && outOfTime()
		switch {
		case !period.Owes():
		case ordered && (wake || !sub.Active()):
			// One wake is enough, and an inactive subscription gets one when it is reactivated.
		case ordered && putOff:
			wake = true
		case ordered:
			var selected []record.Task
			selected, err = appendSelected(nil, commit, period.For(sub.By))
			wake = len(selected) > 0
		case putOff:
			messages = append(messages, schedule.ForRange(sub.Key(), schedule.Range{After: commit.Position - 1, Through: commit.Position}))
		default:
			tasks, err = appendSelected(tasks, commit, period.For(sub.By))
		}
		if err != nil {
			return nil, err
		}
	}
	messages = append(messages, schedule.Attempts(sub.Key(), tasks)...)
	if wake {
		messages = append(messages, schedule.Wake(sub.Key(), time.Time{}))
	}
	return messages, nil
}

func appendSelected(tasks []record.Task, commit *eventlog.Commit, match eventlog.Match) ([]record.Task, error) {
	for i := range commit.Summaries {
		summary := &commit.Summaries[i]
		picked, err := match.Picks(commit, summary)
		if err != nil {
			return nil, err
		}
		if picked {
			tasks = append(tasks, record.Task{EventID: commit.Cursor(summary).ID(commit.Org), EventType: summary.Type})
		}
	}
	return tasks, nil
}
