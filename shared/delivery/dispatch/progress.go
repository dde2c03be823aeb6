package dispatch

import (
	"maps"
	"slices"
	"strings"

	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// maxExceptions keeps a continuation's message under 8 KB.
const maxExceptions = 200

// A progress is the subscriptions that a fan-out has served: all up to an id, and a few later ones that went out of turn.
type progress struct {
	after  string
	except map[string]bool
}

func progressOf(r schedule.Range) progress {
	p := progress{after: r.AfterSubscription, except: map[string]bool{}}
	for id := range strings.FieldsSeq(r.Except) {
		p.except[id] = true
	}
	return p
}

// mark returns the range as a continuation from this progress.
func (p progress) mark(r schedule.Range) schedule.Range {
	r.AfterSubscription = p.after
	r.Except = strings.Join(slices.Sorted(maps.Keys(p.except)), " ")
	return r
}

// remaining returns those of subs that have not been served.
func (p progress) remaining(subs []*subscription.Subscription) (left []*subscription.Subscription) {
	for _, sub := range subs {
		if sub.ID > p.after && !p.except[sub.ID] {
			left = append(left, sub)
		}
	}
	return left
}

// with returns the progress once some of the remaining subscriptions, which are in the order of their ids, have been served.
func (p progress) with(served, remaining []*subscription.Subscription) progress {
	next := progress{after: p.after, except: map[string]bool{}}
	maps.Copy(next.except, p.except)
	for _, sub := range served {
		next.except[sub.ID] = true
	}
	for _, sub := range remaining {
		if !next.except[sub.ID] {
			break
		}
		next.after = sub.ID
	}
	maps.DeleteFunc(next.except, func(id string, _ bool) bool { return id <= next.after })
	return next
}
