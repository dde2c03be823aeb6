package ingest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/problem"
)

// Redact takes an erasure's events out of a record that has been waiting since some time. Those are the ones that the target
// covers, and the repeats of ones that the log has erased. If that changes the body, it returns the rest, which may be empty.
// Ingesting the rest records the same events under the same keys as before.
func (s *Service) Redact(ctx context.Context, target erasure.Target, as Principal, record Record, since time.Time) (rest string, changed bool, err error) {
	texts := record.split()
	var places []int
	for i, text := range texts {
		if text.belongsTo(as) == access.OrgID(target.Org) {
			places = append(places, i)
		}
	}
	if len(places) == 0 {
		return "", false, nil
	}
	erased := make([]bool, len(texts))
	covered := !since.After(target.RequestedAt)
	if target.Whole && !covered {
		covered, err = s.isUnused(ctx, target.Org)
	}
	if !target.Whole {
		err = s.markRepeats(ctx, target.Org, as, texts, places, erased)
	}
	if err != nil {
		return "", false, err
	}
	for _, i := range places {
		erased[i] = erased[i] || covered && target.Covers(texts[i].meta(as))
	}

	var kept []int
	for i := range texts {
		if !erased[i] {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 || len(kept) == len(texts) {
		return "", len(kept) == 0, nil
	}
	return batchOf(texts, kept), true, nil
}

// belongsTo returns the id of the organization whose event it is. Only the platform's principals can name another.
func (e eventText) belongsTo(as Principal) string {
	if as.Org != access.DefaultOrg {
		return as.Org
	}
	return cmp.Or(e.text("organization"), as.Org)
}

// isUnused reports whether no newer organization has a deleted one's id, so that all that names it is still the deleted one's.
func (s *Service) isUnused(ctx context.Context, org string) (bool, error) {
	current, err := s.Directory.Resolve(ctx, access.OrgID(org))
	if problem.Is(err, problem.CodeNotFound) {
		return true, nil
	}
	return current == org, err
}

// markRepeats sets erased for each event at one of the places that the log has recorded and erased.
func (s *Service) markRepeats(ctx context.Context, org string, as Principal, texts []eventText, places []int, erased []bool) error {
	caller, err := s.Directory.Named(ctx, as.Org, as.Name)
	if problem.Is(err, problem.CodeNotFound) {
		return nil // the keys have gone with their principal
	}
	if err != nil {
		return err
	}
	var drafts []event.Draft
	var valid []int
	for _, i := range places {
		draft, err := event.ParseDraft(texts[i].body)
		if err != nil {
			continue // so it was never recorded
		}
		draft.PrincipalID = cmp.Or(draft.PrincipalID, caller.ID())
		draft.IdempotencyKey = cmp.Or(draft.IdempotencyKey, texts[i].key)
		drafts, valid = append(drafts, draft), append(valid, i)
	}
	for first := 0; first < len(drafts); first += event.MaxBatchEvents {
		some := drafts[first:min(first+event.MaxBatchEvents, len(drafts))]
		found, err := s.erasedOf(ctx, org, eventlog.Request{Publisher: string(caller.Ref), Drafts: some})
		if err != nil {
			return err
		}
		for i := range found {
			erased[valid[first+i]] = found[i]
		}
	}
	return nil
}

// erasedOf is Log.Erased, except that a draft whose key is another event's doesn't hide the repeats beside it.
func (s *Service) erasedOf(ctx context.Context, org string, request eventlog.Request) ([]bool, error) {
	accepted, err := s.Log.Accepted(ctx, org, request)
	switch {
	case err == nil && slices.Contains(accepted, true):
		return s.Log.Erased(ctx, org, request)
	case !isRefusal(err):
		return accepted, err
	case len(request.Drafts) == 1:
		return []bool{false}, nil
	}
	var erased []bool
	for half := range slices.Chunk(request.Drafts, (len(request.Drafts)+1)/2) {
		found, err := s.erasedOf(ctx, org, eventlog.Request{Publisher: request.Publisher, Drafts: half})
		if err != nil {
			return nil, err
		}
		erased = append(erased, found...)
	}
	return erased, nil
}
