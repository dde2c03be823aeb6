package simulation

import (
	"bytes"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/catalog"
	deliveryrecord "github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// changeWindow is how near in time to a change an event may go by either side of it.
const changeWindow = maxLag + maxLateness + time.Second/2

const reasonExhausted = "retries_exhausted"

// A ledger is the truth: all that storage has ever held, whoever was told of it.
type ledger struct {
	position uint64
	events   []*fact
	byID     map[string]*fact
	// acknowledged is how many of the events lead up to the newest that a publisher was told of.
	acknowledged int
	// acknowledgedIn is the same for each execution, whose history may still lack an event that nobody was told of.
	acknowledgedIn map[string]int
	subscriptions  map[string]timeline[*subscription.Subscription]
	principals     map[access.Ref]timeline[*access.Caller]
	// statuses are those of fickleType.
	statuses timeline[string]
	records  map[parcel]deliveryrecord.Record
	// exhaustedRounds holds the rounds of each delivery that ran out of retries.
	exhaustedRounds map[parcel]map[string]bool
}

// A fact is an event that was recorded.
type fact struct {
	event.Event
	place  eventlog.Cursor
	number int
	landed time.Time
}

// A parcel is one event on its way to one subscription.
type parcel struct{ subscription, event string }

func newLedger() ledger {
	return ledger{
		acknowledgedIn:  map[string]int{},
		byID:            map[string]*fact{},
		subscriptions:   map[string]timeline[*subscription.Subscription]{},
		principals:      map[access.Ref]timeline[*access.Caller]{},
		statuses:        timeline[string]{}.then(catalog.Active),
		records:         map[parcel]deliveryrecord.Record{},
		exhaustedRounds: map[parcel]map[string]bool{},
	}
}

// note enters an item that was just stored.
func (w *world) note(item port.Item) {
	switch kind := kindOf(item.Key); {
	case item.Table == port.Log:
		w.noteCommit(item)
	case kind == "subscriptions":
		sub := decode[*subscription.Subscription](w, item)
		w.subscriptions[sub.ID] = w.subscriptions[sub.ID].then(sub)
	case kind == "principals":
		principal := decode[*access.Principal](w, item)
		w.principals[principal.Ref] = w.principals[principal.Ref].then(&access.Caller{Org: org, Principal: principal})
	case kind == "event-types":
		w.statuses = w.statuses.then(decode[*catalog.Type](w, item).Status)
	case kind == "delivery":
		w.noteRecord(parcel{strings.Split(item.Partition, "/")[2], item.Sort}, decode[deliveryrecord.Record](w, item))
	}
}

func (w *world) noteCommit(item port.Item) {
	commit, err := eventlog.DecodeCommit(item)
	if err != nil {
		w.failf("decode a commit: %w", err)
		return
	}
	if w.position++; commit.Position != w.position {
		w.failf("positions are not dense: commit %d follows %d", commit.Position, w.position-1)
	}
	if len(w.events) > 0 && commit.RecordedAt.Before(w.events[len(w.events)-1].place.Time) {
		w.failf("the recorded time goes backwards at commit %d", commit.Position)
	}
	for i := range commit.Summaries {
		summary := &commit.Summaries[i]
		e, err := commit.Event(summary)
		if err != nil {
			w.failf("decode an event: %w", err)
		}
		f := &fact{e, commit.Cursor(summary), len(w.events), time.Now()}
		w.events, w.byID[e.ID] = append(w.events, f), f
		if summary.PrincipalID != commit.Summaries[0].PrincipalID {
			w.seen[packedCommit]++
		}
	}
}

func (w *world) noteRecord(p parcel, record deliveryrecord.Record) {
	w.records[p] = record
	if record.FailureReason == reasonExhausted {
		if w.exhaustedRounds[p] == nil {
			w.exhaustedRounds[p] = map[string]bool{}
		}
		w.exhaustedRounds[p][record.Round] = true
		w.seen[exhausted]++
	}
}

func decode[T any](w *world, item port.Item) T {
	record, err := port.DecodeJSON[T](item)
	if err != nil {
		w.failf("read %s: %w", item.Partition, err)
	}
	return record
}

// A timeline is the versions of something, oldest first.
type timeline[T any] []version[T]

type version[T any] struct {
	landed time.Time
	value  T
}

func (t timeline[T]) then(value T) timeline[T] { return append(t, version[T]{time.Now(), value}) }

func (t timeline[T]) latest() T { return t[len(t)-1].value }

// holds reports whether test passes for some, and for all, of the versions that may have been in force between two times.
func (t timeline[T]) holds(from, to time.Time, test func(T) bool) (possibly, surely bool) {
	surely = true
	for i, v := range t {
		begun := i == 0 || v.landed.Before(to.Add(changeWindow))
		ended := i+1 < len(t) && t[i+1].landed.Before(from.Add(-changeWindow))
		if begun && !ended {
			passes := test(v.value)
			possibly, surely = possibly || passes, surely && passes
		}
	}
	return possibly, surely
}

// selects reports whether the subscription's selection matched the event when it was recorded.
func (l *ledger) selects(id string, f *fact) (possibly, surely bool) {
	return l.subscriptions[id].holds(f.landed, f.landed, func(sub *subscription.Subscription) bool {
		current := sub.Current()
		return current.Filter().Match(&f.Meta) && (current.Expression != firstsOnly || bytes.Contains(f.JSON, []byte(`"data":{"n":0}`)))
	})
}

// sees reports whether the subscription's owner could see the event, from a time until now.
func (l *ledger) sees(id string, f *fact, since time.Time) (possibly, surely bool) {
	return l.principals[l.subscriptions[id].latest().Owner].holds(since, time.Now(), func(owner *access.Caller) bool { return owner.Sees(&f.Meta) })
}

// owed reports whether there is no doubt that the event must reach the subscription.
func (l *ledger) owed(id string, f *fact) bool {
	_, active := l.subscriptions[id].holds(f.landed, f.landed, func(sub *subscription.Subscription) bool { return sub.Current().Owes() })
	_, selected := l.selects(id, f)
	_, seen := l.sees(id, f, f.landed)
	return active && selected && seen && time.Since(f.landed) > changeWindow
}
