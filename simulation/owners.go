package simulation

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	deliveryrecord "github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	adminKey = "simulation-admin-key-0123456789"
	// firstsOnly passes each request's first event, and errs on the service's own.
	firstsOnly   = "data.n == 0"
	tenantHeader = "X-Tenant"
)

var (
	selections = [][]string{{"*"}, {"order.*"}, {"job.done"}, {"order.paid", "job.*"}}

	narrowGrant = access.Grant{Permissions: []string{access.ManageSubscriptions, "workflows:billing"}}
	wideGrant   = access.Grant{Permissions: []string{access.ManageSubscriptions, access.ReadEvents, access.ReadAllWorkflows}}
)

// setUp creates the admin, a partner whose permissions will change, and their subscriptions.
func (w *world) setUp(ctx context.Context) {
	var admin, partner *access.Caller
	w.insist(ctx, "set up", func(p *process) error {
		err := p.Bootstrap(ctx, func(context.Context) (string, error) { return adminKey, nil })
		if err != nil {
			return err
		}
		if admin, err = p.core.Directory.Authenticate(ctx, adminKey); err != nil {
			return err
		}
		principal, err := p.core.Directory.Put(ctx, admin, "partner", wideGrant, etag.Always)
		partner = &access.Caller{Org: org, Principal: principal}
		return err
	})
	w.admin = admin
	w.subscribe(ctx, admin, "limited", subscription.Settings{RateLimit: subscription.Set(new(float64(rateLimit)))})
	w.subscribe(ctx, admin, "plain", subscription.Settings{})
	w.subscribe(ctx, partner, "partner", subscription.Settings{})
	w.subscribeInOrder(ctx, oneOf(w.scheduler, admin, admin, partner))
	clear(w.processes[:]) // the storm's processes may have wrong clocks
}

func (w *world) subscribe(ctx context.Context, owner *access.Caller, name string, settings subscription.Settings) *receiver {
	r := w.newReceiver(name)
	settings.URL, settings.Secret = subscription.Set(r.url), subscription.Set("a secret that is long enough")
	settings.Headers = subscription.Set(map[string]string{tenantHeader: r.url})
	w.chooseSelection(&settings)
	settings.Filter.Given = settings.Filter.Value != ""
	var sub subscription.Saved
	w.insist(ctx, "subscribe", func(p *process) (err error) {
		sub, err = p.Subscriptions.Create(ctx, owner, settings, name)
		return err
	})
	r.subscription, r.limited = sub.ID, sub.RateLimit > 0
	return r
}

func (w *world) chooseSelection(settings *subscription.Settings) {
	settings.Events = subscription.Set(oneOf(w.scheduler, selections...))
	settings.Filter = subscription.Set(oneOf(w.scheduler, "", "", firstsOnly))
}

func (w *world) changeGrant(ctx context.Context) {
	grant := oneOf(w.scheduler, narrowGrant, wideGrant)
	w.insist(ctx, "change a grant", func(p *process) error {
		_, err := p.core.Directory.Put(ctx, w.admin, "partner", grant, etag.Always)
		return err
	})
}

func (w *world) changeSubscription(ctx context.Context) {
	settings := subscription.Settings{Active: subscription.Set(new(!w.oneIn(5)))}
	if w.oneIn(2) {
		w.chooseSelection(&settings)
	}
	r := oneOf(w.scheduler, w.receivers...)
	w.reorder(r, &settings)
	w.update(ctx, r, settings)
}

func (w *world) update(ctx context.Context, r *receiver, settings subscription.Settings) {
	w.insist(ctx, "change a subscription", func(p *process) error {
		_, err := p.Subscriptions.Update(ctx, w.admin, r.subscription, settings, etag.Always)
		return err
	})
}

// askAgain redelivers or recovers while deliveries are still under way. It may well be refused.
func (w *world) askAgain(ctx context.Context) {
	if len(w.events) == 0 {
		return
	}
	r, f := oneOf(w.scheduler, w.receivers...), oneOf(w.scheduler, w.events...)
	if r.strictlyOrdered() {
		return
	}
	if w.oneIn(4) {
		_ = w.invoke(ctx, func(p *process) error {
			return p.Deliveries.Recover(ctx, w.admin, r.subscription, f.place.Time, "")
		})
	} else if _, tried := w.records[parcel{r.subscription, f.ID}]; tried {
		_ = w.invoke(ctx, func(p *process) error {
			return p.Deliveries.Redeliver(ctx, w.admin, r.subscription, f.ID, "")
		})
	}
}

// listDeliveries returns a subscription's deliveries as its owner is shown them, by event id.
func (w *world) listDeliveries(ctx context.Context, r *receiver) map[string]deliveryrecord.Record {
	var records []deliveryrecord.Record
	w.insist(ctx, "list deliveries", func(p *process) (err error) {
		records, _, err = p.Deliveries.List(ctx, w.admin, r.subscription, deliveryrecord.Query{Limit: 1000})
		return err
	})
	byEvent := map[string]deliveryrecord.Record{}
	for _, record := range records {
		byEvent[record.EventID] = record
	}
	return byEvent
}

// repair mends each receiver and has what it missed sent again, by one of the two ways that there are.
func (w *world) repair(ctx context.Context) {
	for _, r := range w.receivers {
		r.illFor = 0
		w.update(ctx, r, subscription.Settings{Active: subscription.Set(new(true))})
		if r.strictlyOrdered() {
			continue // it resumes by itself
		}
		for _, f := range w.events {
			r.settled[f.ID] = w.records[parcel{r.subscription, f.ID}].Status == deliveryrecord.Succeeded
		}
		if r.recovered = w.oneIn(2); r.recovered {
			w.seen[recovered]++
			w.insist(ctx, "recover", func(p *process) error {
				return p.Deliveries.Recover(ctx, w.admin, r.subscription, w.started.Add(-maxSkew), "")
			})
			continue
		}
		for _, f := range w.events {
			if w.owed(r.subscription, f) && w.records[parcel{r.subscription, f.ID}].Status != deliveryrecord.Succeeded {
				w.seen[redelivered]++
				w.insist(ctx, "redeliver", func(p *process) error {
					return p.Deliveries.Redeliver(ctx, w.admin, r.subscription, f.ID, "")
				})
			}
		}
	}
}
