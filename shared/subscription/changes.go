package subscription

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// maxSubscriptions counts inactive ones too, because they keep their history and can be switched back on.
const maxSubscriptions = 10_000

// A Saved is a subscription as a change left it, without its secrets and earlier selections.
type Saved struct {
	*Subscription `json:"subscription"`
	// Warnings name the settings that were accepted, and yet can bring it no event.
	Warnings []string `json:"warnings,omitempty"`
}

func saved(sub *Subscription, warnings []string) Saved {
	shown := *sub
	shown.Secret, shown.OldSecret, shown.EarlierSecrets, shown.Headers = nil, nil, nil, nil
	shown.Periods = []Period{*sub.Current()}
	return Saved{&shown, warnings}
}

// Create adds a subscription of the caller's, for the events recorded from now on.
func (s *Store) Create(ctx context.Context, caller *access.Caller, settings Settings, key idempotency.Key) (Saved, error) {
	if err := cmp.Or(caller.Require(access.ManageSubscriptions), settings.checkNew()); err != nil {
		return Saved{}, err
	}
	return idempotency.Once(ctx, s.tables, s.clock, key, func(remember idempotency.Remember[Saved]) (Saved, error) {
		now := s.now()
		// Ids sort by age, so lists do.
		id := fmt.Sprintf("sub_%014x%s", now.UnixMicro(), strings.ToLower(rand.Text()[:10]))
		sub := &Subscription{ID: id, Owner: caller.Ref, CreatedAt: now, UpdatedAt: now}
		return s.save(ctx, change{to: Owned{sub, caller}, remember: remember}, settings)
	})
}

// Update changes the given settings of a subscription that the caller can see.
func (s *Store) Update(ctx context.Context, caller *access.Caller, id string, settings Settings, condition etag.Condition) (Saved, error) {
	before, err := s.Get(ctx, caller, id)
	if err != nil {
		return Saved{}, condition.Gone("subscription", err)
	}
	if before.By.Deleted && settings.Active.Value != nil && *settings.Active.Value {
		return Saved{}, problem.New(problem.CodeConflict, ReasonPrincipalDeleted, "active: the subscription's owner was deleted")
	}
	return s.save(ctx, change{to: before, condition: condition}, settings)
}

// save checks the settings, and makes a change that applies them.
func (s *Store) save(ctx context.Context, c change, settings Settings) (Saved, error) {
	sub, owner := c.to.Subscription, c.to.By
	if err := settings.check(); err != nil {
		return Saved{}, err
	}
	c.warnings = settings.outOfReach(owner, sub.isNew())
	if types := settings.Events.Value; len(types) > 0 && s.CheckTypes != nil {
		warnings, err := s.CheckTypes(ctx, owner.Org, types, settings.newTypes(sub))
		if err != nil {
			return Saved{}, err
		}
		c.warnings = append(c.warnings, warnings...)
	}
	// A blank URL stays as it is, to be refused: an empty one would clear the endpoint.
	settings.URL.Value = cmp.Or(webhook.TrimURL(settings.URL.Value), settings.URL.Value)
	if url := settings.URL.Value; url != "" && url != sub.URL {
		if err := s.guard.Check(ctx, url); err != nil {
			return Saved{}, err
		}
	}
	secrets, err := s.sealSettings(ctx, owner.Org, sub.ID, &settings)
	if err != nil {
		return Saved{}, err
	}
	c.apply = func(sub *Subscription, position uint64) error {
		if !sub.isNew() {
			sub.touch(s.now())
		}
		return settings.apply(sub, secrets, position)
	}
	after, err := s.write(ctx, c)
	if err != nil {
		return Saved{}, err
	}
	return saved(after, c.warnings), nil
}

func (s *Subscription) isNew() bool { return len(s.Periods) == 0 }

// A change is one write to a subscription.
type change struct {
	// to is the subscription as it was loaded, or a new one.
	to        Owned
	condition etag.Condition
	// apply gets a copy of the subscription as it is stored now, and the position after which a new selection holds.
	apply func(sub *Subscription, position uint64) error
	// remember, unless nil, keeps the result and the warnings for a repeat of the request.
	remember idempotency.Remember[Saved]
	warnings []string
}

// write makes a change, and returns the subscription as it then stands, also if the change was refused.
//
// The write is not conditional on the log's head, which a busy log would never
// let it win. An event that is recorded during the call may go by either selection.
func (s *Store) write(ctx context.Context, c change) (result *Subscription, err error) {
	org, owner := c.to.By.Org, c.to.By
	result = c.to.Subscription
	err = s.roster.Update(ctx, org, func(e *roster.Edit[Subscription]) error {
		before, exists := e.Get(c.to.ID)
		current := etag.Absent
		if exists {
			result = before.withOwner(owner)
			current = result.ETag()
		}
		if err := c.condition.Check("subscription", current); err != nil {
			return err
		}
		if !exists {
			before = c.to.Subscription
			if err := s.makeRoom(ctx, org, e); err != nil {
				return err
			}
		}
		end, err := s.log.End(ctx, org)
		if err != nil {
			return err
		}
		after := new(*before)
		if err := c.apply(after, end.Position); err != nil {
			return err
		}
		e.Put(after.ID, after)
		result = after.withOwner(owner)
		if c.remember == nil {
			return nil
		}
		marker, err := c.remember(saved(result, c.warnings))
		e.Also(marker...)
		return err
	})
	return result, err
}

// makeRoom forgets, if the organization is at its limit, one subscription that
// has been inactive for so long that it has no history left.
func (s *Store) makeRoom(ctx context.Context, org string, e *roster.Edit[Subscription]) error {
	if e.Len() < maxSubscriptions {
		return nil
	}
	principals, err := s.directory.Principals(ctx, org)
	if err != nil {
		return err
	}
	longAgo := s.now().Add(-s.log.Lifetime())
	for _, sub := range e.Members() {
		owner := principals.Caller(sub.Owner)
		if !sub.Active() && sub.UpdatedAt.Before(longAgo) || owner.Deleted && owner.UpdatedAt.Before(longAgo) {
			e.Delete(sub.ID)
			return nil
		}
	}
	return problem.LimitReached("subscriptions, active or recently so,", maxSubscriptions)
}
