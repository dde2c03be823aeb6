package subscription

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	// maxBytes bounds the memory that an organization's subscriptions take in each process.
	maxBytes = 18_000_000
	// A principal with a limit on its subscriptions has a share of that: so much for each place, but no less than minShare.
	bytesPerPlace, minShare = 4000, 1_000_000
	// maxForgotten is how many subscriptions one change may forget. Each takes two of a transaction's 100 writes.
	maxForgotten = 40
)

// takeBytes returns a problem if the edit, which has put owner's subscription id, takes more bytes than there are.
func (s *Store) takeBytes(ctx context.Context, e *edit, owner *access.Caller, id string) error {
	if places := owner.Limits.Subscriptions; places != nil && e.After().BytesOf(id) > e.BytesOf(id) {
		share := max(min(*places, maxSubscriptions)*bytesPerPlace, minShare)
		if bytesOwnedBy(e, owner.Ref) > int64(share) {
			return problem.LimitReached("bytes for this principal's subscriptions together", share)
		}
	}
	if !e.GrowsPast(maxBytes) {
		return nil
	}
	principals, err := s.directory.Principals(ctx, owner.Org)
	if err != nil {
		return err
	}
	forgotten := 0
	for _, sub := range e.After().Members() {
		if sub.ID == id || !s.isSpare(sub, principals) || forgotten == maxForgotten {
			continue
		}
		s.forget(e, Key{owner.Org, sub.ID})
		forgotten++
		if !e.GrowsPast(maxBytes) {
			return nil
		}
	}
	return problem.LimitReached("bytes for all subscriptions together", maxBytes)
}

func bytesOwnedBy(e *edit, owner access.Ref) (bytes int64) {
	for sub := range e.After().Under(byOwner, string(owner)) {
		bytes += e.After().BytesOf(sub.ID)
	}
	return bytes
}
