package service

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

// Publish records drafts on the caller's behalf, having checked that it may publish every one, and that many now.
func (s *Events) Publish(ctx context.Context, caller *access.Caller, idempotencyKey string, drafts ...event.Draft) ([]event.Event, error) {
	request, err := s.request(ctx, caller, idempotencyKey, drafts)
	if err != nil {
		return nil, err
	}
	if eventRate.holdsFor(caller) {
		return s.appendWithinRate(ctx, caller, request)
	}
	return s.core.Log.Append(ctx, caller.Org, request)
}

// ingest is Publish for outboxes and the ingest queue, to which no rate applies.
// Their sources keep a record only for so long, so holding one back could lose it.
func (s *Events) ingest(ctx context.Context, caller *access.Caller, idempotencyKey string, drafts ...event.Draft) ([]event.Event, error) {
	request, err := s.request(ctx, caller, idempotencyKey, drafts)
	if err != nil {
		return nil, err
	}
	return s.core.Log.Append(ctx, caller.Org, request)
}

// request checks that the caller may publish every draft.
func (s *Events) request(ctx context.Context, caller *access.Caller, idempotencyKey string, drafts []event.Draft) (eventlog.Request, error) {
	request := eventlog.Request{Publisher: string(caller.Ref), IdempotencyKey: idempotencyKey, Drafts: drafts}
	if err := event.CheckText("Idempotency-Key", idempotencyKey); err != nil {
		return request, err
	}
	for i := range drafts {
		if err := caller.Sign(&drafts[i]); err != nil {
			return request, drafts[i].Blame(err)
		}
	}
	return request, s.checkCatalog(ctx, caller.Org, request)
}

// checkCatalog refuses a draft that the catalog refuses, unless it is a repeat of one that was recorded:
// a repeat gets its first answer, however the catalog has changed since. Telling a repeat
// costs reads, so that is done only after a refusal.
func (s *Events) checkCatalog(ctx context.Context, org string, request eventlog.Request) error {
	rules, err := s.catalog.Rules(ctx, org)
	if err != nil {
		return err
	}
	var accepted []bool
	for i := range request.Drafts {
		refusal := rules.Check(ctx, &request.Drafts[i])
		if refusal == nil {
			continue
		}
		if accepted == nil {
			accepted, err = s.core.Log.Accepted(ctx, org, request)
			if err != nil {
				return err
			}
		}
		if !accepted[i] {
			return request.Drafts[i].Blame(refusal)
		}
	}
	return nil
}
