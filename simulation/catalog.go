package simulation

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
)

const (
	refusedType occurrence = "a retired type is refused"

	// retirableType is retired and brought back throughout the traffic, in the first organization only. No subscription names it.
	retirableType = "order.voided"

	typeActive  = "active"
	typeRetired = "retired"
)

// An eventType is one stored version of an entry in the catalog.
type eventType struct {
	Status string `json:"status"`
}

func (w *world) changeCatalog(ctx context.Context) {
	admin := w.orgs[firstOrg].admin
	definition := catalog.Definition{Status: oneOf(w.scheduler, typeActive, typeRetired), Schema: []byte(`{"required":["n"]}`)}
	w.untilSuccess(ctx, "change the catalog", func(ctx context.Context, p *process) error {
		_, err := p.Catalog.Put(ctx, admin, retirableType, definition, etag.Always)
		return err
	})
}

// retired reports whether a request held a retired type, at some time and throughout, from when it was made until a later time.
func (r *request) retired(until time.Time) (possibly, surely bool) {
	if r.drafts[0].Type != retirableType {
		return false, false
	}
	return r.org.typeStatuses.holds(r.made, until, func(status string) bool { return status == typeRetired })
}

// checkRefusal checks that the catalog refuses only what is retired, and never a repeat of what it let through.
func (w *world) checkRefusal(r *request, wasAnswered bool) {
	w.seen[refusedType]++
	possibly, _ := r.retired(time.Now())
	if !possibly || wasAnswered {
		w.failf("the catalog wrongly refused %s", r)
	}
}
