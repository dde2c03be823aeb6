package eventail

import (
	"context"
	"time"
)

// erasurePoll is how often [Erasures.Wait] asks. Even a small erasure takes about half a minute.
const erasurePoll = 2 * time.Second

// Erasures removes events' data for good.
type Erasures struct {
	client         *Client
	idempotencyKey *string
}

// The statuses of an [Erasure].
const (
	ErasureRunning = "running"
	ErasureDone    = "done"
)

// An Erasure is the removal, in the background, of some events' data or of a whole organization.
type Erasure struct {
	ID              string    `json:"id"`
	Status          string    `json:"status"`
	Events          int       `json:"events"` // how many it has found so far
	NamespacePrefix string    `json:"namespacePrefix,omitempty"`
	Organization    string    `json:"organization,omitempty"` // the one that was deleted
	CreatedAt       time.Time `json:"createdAt"`
	DoneAt          time.Time `json:"doneAt,omitzero"` // zero while it runs
}

// A NewErasure says what to erase. Set exactly one field.
type NewErasure struct {
	EventIDs        []string `json:"eventIds,omitzero"`         // 1 to 1,000
	NamespacePrefix string   `json:"namespacePrefix,omitempty"` // of the events that are already recorded
}

// Create starts an erasure. It passes over the events that the key may not see.
func (e Erasures) Create(ctx context.Context, erasure NewErasure) (Erasure, error) {
	return call[Erasure](ctx, e.client, post(erasure, "erasures").once(e.idempotencyKey))
}

// Get reads an erasure's progress.
func (e Erasures) Get(ctx context.Context, id string) (Erasure, error) {
	return call[Erasure](ctx, e.client, get("erasures", id))
}

// Wait returns an erasure once it is done. If ctx ends first, the erasure goes on.
func (e Erasures) Wait(ctx context.Context, id string) (Erasure, error) {
	for {
		erasure, err := e.Get(ctx, id)
		if err != nil || erasure.Status == ErasureDone {
			return erasure, err
		}
		if err := waitOut(ctx, erasurePoll, nil); err != nil {
			return erasure, err
		}
	}
}
