package dispatch

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/subscription"
)

// addsAtOnce is how many organizations are added to the sweep's index side by side.
const addsAtOnce = 16

// addToSweep lists those of the organizations that have an ordered subscription. The sweep then
// replaces a wake that is lost, and moves the cursors that got none past the new commits.
func (d *Dispatcher) addToSweep(ctx context.Context, orgs ...string) error {
	var adds errgroup.Group
	adds.SetLimit(addsAtOnce)
	for _, org := range orgs {
		adds.Go(func() error {
			return d.SweepIndex.AddForCommits(ctx, org, func() (bool, error) { return d.hasOrdered(ctx, org) })
		})
	}
	return adds.Wait()
}

func (d *Dispatcher) hasOrdered(ctx context.Context, org string) (bool, error) {
	all, err := d.Subscriptions.All(ctx, org)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(all.Members(), func(sub *subscription.Subscription) bool { return sub.Order.On() }), nil
}
