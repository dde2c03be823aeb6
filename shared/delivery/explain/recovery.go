package explain

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// dryRunTime is long, because somebody is waiting to decide, and asks once.
const dryRunTime = 10 * time.Second

var recoveryID = regexp.MustCompile(`^rec_[0-9a-z]{24}$`)

// DryRun counts the events of a range that a recovery would send.
func (r *Reader) DryRun(ctx context.Context, sub subscription.Owned, over schedule.Range) (missed eventlog.Backlog, _ error) {
	reached, err := r.scan(ctx, &view{sub: sub}, over, r.within(dryRunTime), func(s *subject, commit *eventlog.Commit, summary *eventlog.Summary) error {
		sendable, err := isSendable(s, commit, summary)
		if !sendable {
			return err
		}
		if missed.Events == 0 {
			missed.Oldest = s.recorded.Time
		}
		missed.Events++
		return nil
	})
	missed.More = reached.position < over.Through
	return missed, err
}

// isSendable reports whether a recovery would send an event.
func isSendable(s *subject, commit *eventlog.Commit, summary *eventlog.Summary) (bool, error) {
	if !s.wanted || s.record.Delivered || s.record.EventIsGone() {
		return false, nil
	}
	e, err := commit.Event(summary)
	return err == nil && !e.IsErased(), err
}

// A Recovery is what a client asked to have sent again. Delivery never reads it: its progress is worked out from the records.
type Recovery struct {
	port.Stored `json:"-"`
	ID          string    `json:"id"`
	Since       time.Time `json:"since"`
	Until       time.Time `json:"until,omitzero"`
	CreatedAt   time.Time `json:"createdAt"`
	// Activation and Moves are the subscription's, when the recovery began.
	Activation int `json:"activation,omitzero"`
	Moves      int `json:"moves,omitzero"`
	// First, unless nil, is the selection that then held for the events from before the subscription. A change may replace that one.
	First *subscription.Selection `json:"first,omitzero"`
	// Expired says that some of its range expired before that was counted.
	Expired bool `json:"expired,omitzero"`
	// Rest is its range, without the commits whose events have all had their attempt. Ended counts those events.
	Rest  schedule.Range `json:"rest"`
	Ended Results        `json:"ended,omitzero"`
}

// Results count events by how the recovery's first attempt at each went.
type Results struct {
	Succeeded int `json:"succeeded,omitzero"`
	Failed    int `json:"failed,omitzero"`
}

// RecoveryPartition is the partition of the Deliveries table that holds a subscription's recoveries.
func RecoveryPartition(sub subscription.Key) string { return "recoveries/" + sub.Org + "/" + sub.ID }

func recoveryKey(sub subscription.Key, id string) port.Key {
	return port.Key{Table: port.Deliveries, Partition: RecoveryPartition(sub), Sort: id}
}

// NewRecovery returns the id of a recovery that begins now, and the write that stores it.
func (r *Reader) NewRecovery(sub subscription.Owned, since, until time.Time, over schedule.Range) (id string, _ port.Write) {
	now := r.Clock.Now().UTC().Truncate(time.Microsecond)
	id = fmt.Sprintf("rec_%014x%s", now.UnixMicro(), strings.ToLower(rand.Text()[:10])) // so they sort by age
	recovery := Recovery{ID: id, Since: since, Until: until, CreatedAt: now, Activation: sub.Activation, Moves: sub.Moves, Rest: over}
	if over.After < sub.Periods[0].After {
		recovery.First = &sub.Periods[0].Selection
	}
	return id, port.PutJSON(recoveryKey(sub.Key(), id), recovery).Until(now.Add(r.Log.Lifetime()))
}

// Recoveries returns a page of a subscription's recoveries, newest first, and where the next page begins, if there is one.
func (r *Reader) Recoveries(ctx context.Context, sub subscription.Key, after string, limit int) (recoveries []Recovery, next string, _ error) {
	if after != "" && !recoveryID.MatchString(after) {
		return nil, "", problem.New(problem.CodeInvalid, "cursor_invalid", "cursor: is not a next_cursor of this list")
	}
	query := port.Query{Table: port.Deliveries, Partition: RecoveryPartition(sub), After: after, Descending: true, Limit: limit + 1}
	for item, err := range port.Items(ctx, r.Tables, query) {
		var recovery Recovery
		if err == nil {
			recovery, err = port.DecodeJSON[Recovery](item)
		}
		switch {
		case err != nil:
			return nil, "", fmt.Errorf("list recoveries: %w", err)
		case r.hasExpired(&recovery):
			return recoveries, "", nil
		case len(recoveries) == limit:
			return recoveries, recoveries[limit-1].ID, nil
		}
		recoveries = append(recoveries, recovery)
	}
	return recoveries, "", nil
}

func (r *Reader) hasExpired(recovery *Recovery) bool {
	return r.Clock.Now().Sub(recovery.CreatedAt) > r.Log.Lifetime()
}

// A RecoveryStatus says whether a recovery is still at work.
type RecoveryStatus string

// The statuses.
const (
	Running RecoveryStatus = "running"
	// Done says that each of its events has had an attempt.
	Done RecoveryStatus = "done"
	// Stopped says that the subscription was switched off before that.
	Stopped RecoveryStatus = "stopped"
)

// Progress is how far a recovery has got.
type Progress struct {
	Recovery
	Status RecoveryStatus
	Results
	Waiting int
	// More says that the count stopped before the range's end, or that a part had expired.
	More bool
}

// Progress counts a recovery's events. It stores how far they have all had their attempt, and the next count begins there.
func (r *Reader) Progress(ctx context.Context, sub subscription.Owned, id string) (Progress, error) {
	recovery, err := r.readRecovery(ctx, sub.Key(), id)
	if err != nil {
		return Progress{}, err
	}
	v, err := r.view(ctx, sub)
	if err != nil {
		return Progress{}, err
	}
	p := Progress{Recovery: recovery, Results: recovery.Ended}
	// ended is the results of the commits before the one at position, as long as none of their events waits.
	ended, position := recovery.Ended, recovery.Rest.After+1
	reached, err := r.scan(ctx, v, recovery.Rest, r.within(countTime), func(s *subject, commit *eventlog.Commit, summary *eventlog.Summary) error {
		if p.Waiting == 0 && commit.Position > position {
			ended, position = p.Results, commit.Position
		}
		return p.add(v, s, commit, summary)
	})
	if err != nil {
		return Progress{}, err
	}
	if p.Waiting == 0 && reached.position >= position {
		ended, position = p.Results, reached.position+1
	}
	p.More = reached.position < recovery.Rest.Through
	p.Status = p.status(v)
	recovery.Expired = recovery.Expired || reached.expired
	p.More = p.More || recovery.Expired
	return p, r.storeProgress(ctx, recovery, ended, position-1)
}

func (r *Reader) readRecovery(ctx context.Context, sub subscription.Key, id string) (Recovery, error) {
	if !recoveryID.MatchString(id) {
		return Recovery{}, problem.NotFound("recovery")
	}
	recovery, err := port.GetStored[Recovery](ctx, r.Tables, recoveryKey(sub, id))
	if err != nil {
		return Recovery{}, fmt.Errorf("read recovery: %w", err)
	}
	if recovery.Version == port.Absent || r.hasExpired(&recovery) {
		return Recovery{}, problem.NotFound("recovery")
	}
	return recovery, nil
}

func (r *Reader) storeProgress(ctx context.Context, recovery Recovery, ended Results, through uint64) error {
	if through <= recovery.Rest.After {
		return nil
	}
	recovery.Rest.After, recovery.Ended = through, ended
	err := r.Tables.Write(ctx, port.PutJSON(recovery.Key, recovery).If(recovery.Version).Until(recovery.CreatedAt.Add(r.Log.Lifetime())))
	if err != nil && !port.IsConflict(err) { // which says that another count has stored as much
		return fmt.Errorf("store a recovery's progress: %w", err)
	}
	return nil
}

// add counts an event, unless it had been accepted before the recovery, or can no longer be sent.
func (p *Progress) add(v *view, s *subject, commit *eventlog.Commit, summary *eventlog.Summary) error {
	history := s.record.History
	first := slices.IndexFunc(history, func(a record.Attempt) bool { return !a.At.Before(p.CreatedAt) })
	if s.record.Round == p.Rest.Round && first < 0 {
		first = len(history) - 1 // its sender's clock was behind, or it was abandoned
	}
	accepted := slices.IndexFunc(history, func(a record.Attempt) bool { return a.Error == "" })
	// Two workers that had the event at once may have stored their attempts in either order.
	acceptedEarlier := slices.ContainsFunc(history[first+1:], func(a record.Attempt) bool { return a.Error == "" && a.At.Before(p.CreatedAt) })
	switch {
	case !s.wanted, acceptedEarlier, s.record.Delivered && (first < 0 || accepted < first):
	case first >= 0 && accepted == first:
		p.Succeeded++
	case first >= 0:
		p.Failed++
	case p.First != nil && v.sub.At(s.recorded.Position).BeforeCreation && !s.selectedBy(p.First):
		// The recovery may have passed over it before the selection changed.
	case v.principals.SawSince(v.sub.Owner, s.meta, p.CreatedAt):
		sendable, err := isSendable(s, commit, summary)
		if sendable {
			p.Waiting++
		}
		return err
	}
	return nil
}

func (p *Progress) status(v *view) RecoveryStatus {
	sub := v.sub
	lostURL := sub.Moves >= p.Moves+2 && sub.NoURLThrough >= p.Rest.Through
	// Once it is in an ordered subscription's cursor, it goes on after a reactivation.
	inCursor := v.place.Recovers(p.Rest.Through) && v.place.After < p.Rest.Through
	interrupted := !sub.Receives() || (sub.Activation != p.Activation || lostURL) && !inCursor
	switch {
	case p.Waiting == 0 && !p.More:
		return Done
	case interrupted && p.Waiting > 0:
		return Stopped
	}
	return Running
}
