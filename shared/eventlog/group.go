package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog/inbox"
	"github.com/eventail-dev/eventail/shared/port"
)

// This file is the log's side of group commit across processes: see the package inbox.

const (
	// One in openOdds of the writers that lose the head opens a group. So a burst has one at once, and a chance collision
	// seldom pays for one. The chance doubles with each further loss, so that no writer starves.
	openOdds = 8
	// markTries come with no pause between them, since each must fit between two commits of other writers.
	markTries = 8
)

// groupMark is set in the version of a head that a group wrote. It tells the next writer, which reads the head anyway,
// to look for that group. It can't be in the value, since the last release takes a longer head for a closed one.
// That release's versions have it by chance, which costs a read.
const groupMark port.Version = 1 << 63

func isMarked(head port.Version) bool { return head&groupMark != 0 }

func newHeadVersion(marked bool) port.Version {
	if marked {
		return port.NewVersion() | groupMark
	}
	return port.NewVersion() &^ groupMark
}

// fitsInbox reports whether the parts are one whole, small request. A process that has more packs well enough by itself.
func fitsInbox(parts []*part) bool {
	p := parts[0]
	return len(parts) == 1 && len(p.drafts) == len(p.request.Drafts) && p.bytes <= inbox.MaxRequestBytes
}

// groupFor returns the round under which a planned request should be filed, if it should be.
// A writer that has lost nothing and follows no group's commit reads nothing for this.
func (l *Log) groupFor(ctx context.Context, p *plan, losses int) (_ inbox.Round, join bool) {
	own := p.outcomes[0]
	if !own.recorded || len(own.repeated) > 0 || losses == 0 && !isMarked(p.readVersion) {
		return inbox.Round{}, false
	}
	round, err := l.inboxes.Latest(ctx, p.Org)
	opens := losses > 0 && l.clock.Jitter(openOdds-1)>>(losses-1) == 0
	return round, err == nil && (opens || l.inboxes.IsOpen(round))
}

// yieldToGroup lets a group that is at work make the next commit, and reports whether it waited for that.
// It is for a writer that can't join, and whose commits, if they came one after another, would leave the group no gap.
func (l *Log) yieldToGroup(ctx context.Context, p *plan) bool {
	if !isMarked(p.readVersion) || len(p.writes) == 0 {
		return false
	}
	round, err := l.inboxes.Latest(ctx, p.Org)
	if err != nil || !l.inboxes.IsOpen(round) {
		return false
	}
	l.inboxes.AwaitNext(ctx, p.Org, round)
	return true
}

// commitInGroup has a part recorded by a group's leader. After inbox.ErrVoid, it is not recorded.
func (l *Log) commitInGroup(ctx context.Context, org string, round inbox.Round, p *part) (outcome, error) {
	// Any member may have to lead.
	holder := budget.Holder{Org: org, Member: "inbox"}
	if !l.budget.Work.TryAcquire(holder, inbox.LeaderBytes) {
		return outcome{}, inbox.ErrReturned
	}
	defer l.budget.Work.Release(holder, inbox.LeaderBytes)

	member, err := l.inboxes.Join(ctx, org, round, encodeRequest(p.request), packer{l, org})
	if err != nil {
		return outcome{}, inbox.ErrVoid
	}
	place, err := member.Wait(ctx)
	var leaving sync.WaitGroup
	leaving.Go(func() { member.Leave(ctx) })
	defer leaving.Wait()
	if errors.Is(err, inbox.ErrVoid) {
		return outcome{}, err
	}
	if err != nil {
		return outcome{}, errors.Join(errInDoubt, err)
	}
	events, places := recordAt(org, place, p.drafts)
	l.recorded.Add(len(events))
	// The receipt may be visible before the heads, and Append promises that its events are readable.
	err = l.awaitRepeats(ctx, org, places)
	l.wake(org)
	return outcome{events: events, recorded: true, err: err}, nil
}

// recordAt returns the events that the drafts became, in a row from a place.
func recordAt(org string, first inbox.Place, drafts []event.Draft) (events []event.Event, places []repeat) {
	cursor := Cursor{Position: first.Position, Index: first.Index, Time: time.UnixMicro(first.RecordedAtMicro).UTC(), Stamp: first.Stamp}
	for i := range drafts {
		events = append(events, drafts[i].Record(cursor.ID(org), cursor.Time))
		places = append(places, repeat{cursor, drafts[i].ExecutionID, i})
		cursor.Index++
	}
	return events, places
}

// A packer plans the commits of a group that this process leads.
type packer struct {
	log *Log
	org string
}

func (k packer) Head() port.Key { return headKey(k.org) }

// Mark rewrites a head that no group wrote. Otherwise a few writers that never lose would
// not hear of the group, and would beat each of its commits, which take longer than theirs.
func (k packer) Mark(ctx context.Context, head port.Item) (_ port.Item, err error) {
	for range markTries {
		if head.Version == port.Absent || isMarked(head.Version) {
			break
		}
		write := port.Put(head.Key, head.Value).If(head.Version).Until(head.Expires)
		write.Version = newHeadVersion(true)
		err = k.log.tables.Write(ctx, write)
		if !port.IsConflict(err) {
			return write.Item, err
		}
		head, err = k.log.tables.Get(ctx, head.Key)
		if err != nil {
			break
		}
	}
	return head, err
}

func (k packer) Pack(ctx context.Context, head port.Item, requests [][]byte) (inbox.Batch, error) {
	var parts []*part
	var batch inbox.Batch
	var slots []int // each part's place in batch.Indexes
	total := load{items: inbox.RoundItems}
	for i, request := range requests {
		next, err := k.partOf(request)
		fits := err == nil && total.plus(next.load).fits()
		if err == nil && !fits && i > 0 {
			break // it waits for the next round
		}
		batch.Indexes = append(batch.Indexes, inbox.Returned)
		if fits {
			parts, slots, total = append(parts, next), append(slots, i), total.plus(next.load)
		}
	}
	if len(parts) == 0 {
		return batch, nil
	}
	p, err := k.log.plan(ctx, k.org, parts, &head)
	if err != nil {
		return batch, err
	}
	k.log.hintAt(ctx, p)()
	var index uint16
	for i, result := range p.outcomes {
		if result.recorded {
			batch.Indexes[slots[i]] = index
			index += uint16(len(result.events))
		}
	}
	batch.Writes = p.writes
	batch.Commit = inbox.Commit{Position: p.Position, RecordedAtMicro: p.RecordedAt.UnixMicro(), Stamp: p.cursor(0).Stamp}
	return batch, nil
}

func (k packer) partOf(filed []byte) (*part, error) {
	request, err := decodeRequest(filed)
	if err != nil {
		return nil, err
	}
	parts, err := cut(k.org, request)
	if err != nil || len(parts) != 1 {
		return nil, fmt.Errorf("cut a filed request: %w", errors.Join(errDamaged, err))
	}
	parts[0].fromInbox = true
	return parts[0], nil
}

// ClearInbox deletes the requests that processes have left in an organization's inbox, and reports whether more may be left.
func (l *Log) ClearInbox(ctx context.Context, org string) (more bool, _ error) {
	return l.inboxes.Clear(ctx, org)
}
