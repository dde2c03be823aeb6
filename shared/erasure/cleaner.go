package erasure

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
)

// A Target is what an erasure is of.
type Target struct {
	// Org is the organization's ref.
	Org string
	// Whole says that the organization was deleted, with all that is its own.
	Whole bool
	// Covers reports whether an event is under the erasure's prefix, and one that its requester may see.
	// It is true of every event if Whole is set, and of none if the erasure names events by their ids.
	Covers      func(*event.Meta) bool
	RequestedAt time.Time
}

// A Cleaner erases copies of events from one place outside the tables. By the time it is called, the log has been erased.
type Cleaner struct {
	// Name is stored with an erasure's progress, so it must never change.
	Name string
	// Clean takes one step of a few seconds, which may be repeated. from is empty
	// at first, and then the last step's next. An empty next says that it has finished.
	Clean func(ctx context.Context, target Target, from string) (next string, err error)
	// Late says that a copy can arrive there for as long as DynamoDB's stream keeps it, so the place is cleaned again after that.
	Late bool
}
