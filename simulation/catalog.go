package simulation

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
)

const (
	refusedType occurrence = "a retired type is refused"

	// fickleType is retired and brought back throughout the storm. No subscription names it.
	fickleType = "order.voided"
)

func (w *world) changeCatalog(ctx context.Context) {
	definition := catalog.Definition{Status: oneOf(w.scheduler, catalog.Active, catalog.Retired), Schema: []byte(`{"required":["n"]}`)}
	w.insist(ctx, "change the catalog", func(p *process) error {
		_, err := p.Catalog.Put(ctx, w.admin, fickleType, definition, etag.Always)
		return err
	})
}

// retired reports whether a request held a retired type, at some time and throughout, from when it was made until a later time.
func (w *world) retired(r *request, until time.Time) (possibly, surely bool) {
	if r.drafts[0].Type != fickleType {
		return false, false
	}
	return w.statuses.holds(r.made, until, func(status string) bool { return status == catalog.Retired })
}

// checkRefusal holds the catalog to refusing only what is retired, and never a repeat of what it let through.
func (w *world) checkRefusal(r *request, wasAnswered bool) {
	w.seen[refusedType]++
	if possibly, _ := w.retired(r, time.Now()); !possibly || wasAnswered {
		w.failf("the catalog wrongly refused %s", r.name)
	}
}
