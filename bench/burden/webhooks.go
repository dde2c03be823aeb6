package burden

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/e2e/harness"
)

// hangingReceivers also probes a subscription with a good record in the same organization.
func hangingReceivers(b *testing.B, stage *Stage) Round {
	// That is past the 15 s in which a receiver must answer, so the round sees what follows the first timeouts.
	const lasts = 22 * time.Second
	customer, socket := stage.NewCustomer(b), newSilentSocket(b)
	check(b, customer.subscribeMany(stage.ctx, 2000, socket.url, noise, nil))
	return func(ctx context.Context, round int) (Finding, error) {
		if round > 0 {
			// A probe that began now would have no record, and nothing is promised for that.
			return Finding{}, customer.fill(ctx, batchOf(noise, 1, load.Data), 100)
		}
		healthy, err := customer.StartProbe(ctx)
		if err != nil {
			return Finding{}, err
		}
		recordErr := Sleep(ctx, time.Second) // in which it earns its record
		publishErr := customer.fill(ctx, batchOf(noise, 1, load.Data), 100)
		sleepErr := Sleep(ctx, lasts)
		p99, probeErr := healthy.Stop()
		most := socket.mostOpen.Load()
		return Finding{
			Text:   fmt.Sprintf("%s connections hang; a healthy subscription beside them has a p99 of %s", table.Number(float64(most)), Spell(p99.Webhook)),
			Missed: most == 0 || !p99.Under(Tolerable),
		}, errors.Join(recordErr, publishErr, sleepErr, probeErr)
	}
}

// batchSize is 500 in the first round, which can take minutes to deliver. Later rounds keep the server
// as busy with less, so that a long run's last webhooks arrive soon after its end.
func batchSize(round int) int {
	if round == 0 {
		return 500
	}
	return 25
}

func wideFanOut(b *testing.B, stage *Stage) Round {
	const subscriptions, lasts = 1000, 2 * watched
	customer, receiver := stage.NewCustomer(b), stage.newReceiver(b, subscriptions)
	check(b, customer.subscribeMany(stage.ctx, subscriptions, receiver.url, noise, nil))
	return func(ctx context.Context, round int) (Finding, error) {
		if receiver.missing() > 0 {
			return Finding{}, Sleep(ctx, time.Second)
		}
		events := batchSize(round)
		receiver.expect(events)
		_, publishErr := customer.publish(ctx, batchOf(noise, events, load.Data))
		if round > 0 {
			return Finding{}, publishErr
		}
		sleepErr := Sleep(ctx, lasts)
		arrived := events*subscriptions - receiver.missing()
		return Finding{
			Text:   table.Number(float64(arrived)/lasts.Seconds()) + " of its webhooks arrive a second",
			Missed: arrived == 0,
		}, errors.Join(publishErr, sleepErr)
	}
}

// costlyFilters publishes batches in which only the last event matches, and that one at the first step.
func costlyFilters(b *testing.B, stage *Stage) Round {
	const filters = 20
	customer, receiver := stage.NewCustomer(b), stage.newReceiver(b, filters)
	for i := range filters {
		filter := fmt.Sprintf("data.items.exists(a, data.items.exists(b, a + b < -%d))", i+1)
		_, err := customer.subscribe(stage.ctx, fmt.Sprint(receiver.url, "/", i), noise, harness.Object{"filter": filter})
		check(b, err)
	}
	return func(ctx context.Context, round int) (Finding, error) {
		if receiver.missing() > 0 {
			return Finding{}, Sleep(ctx, time.Second)
		}
		events := batchSize(round)
		receiver.expect(1)
		_, publishErr := customer.publish(ctx, batchOf(noise, events, func(i int) []byte {
			first := i
			if i == events-1 {
				first = -filters
			}
			return fmt.Appendf(nil, `{"items":[%d%s]}`, first, strings.Repeat(",1", 199))
		}))
		cores, err := stage.coresOver(ctx, 0, watched)
		return Finding{Text: ofACore(cores)}, errors.Join(publishErr, err)
	}
}

// idleCursors measures the sweep with which the server starts. Then it publishes an event that they all match.
func idleCursors(b *testing.B, stage *Stage) Round {
	// nextToNothing includes the start-up, and the neighbour's work.
	const subscriptions, nextToNothing = 300, 2 * time.Second
	customer, receiver := stage.NewCustomer(b), stage.newReceiver(b, subscriptions)
	check(b, customer.subscribeMany(stage.ctx, subscriptions, receiver.url, "rare", harness.Object{"ordered": true}))
	unmatched := batchOf(noise, 500, load.Data)
	check(b, customer.fill(stage.ctx, unmatched, 200))
	awaitDispatch(b, stage, customer)
	return func(ctx context.Context, round int) (Finding, error) {
		if round > 0 {
			if err := customer.fill(ctx, unmatched, 20); err != nil {
				return Finding{}, err
			}
		}
		sleepErr := Sleep(ctx, watched)
		swept, sweptErr := stage.cpu()
		deliverErr := deliver(ctx, customer, receiver, "rare")
		delivered, deliveredErr := stage.cpu()
		return Finding{
			Text:   fmt.Sprintf("%s of CPU for a start and its sweep, and %s for an event that they all match", Spell(swept), Spell(delivered-swept)),
			Missed: swept > nextToNothing,
		}, errors.Join(sleepErr, sweptErr, deliverErr, deliveredErr)
	}
}

// awaitDispatch returns once the customer's events have been dispatched.
func awaitDispatch(b *testing.B, stage *Stage, customer *Customer) {
	ctx, cancel := context.WithTimeout(stage.ctx, harness.Patience)
	defer cancel()
	receiver := stage.newReceiver(b, 1)
	check(b, customer.subscribeMany(ctx, 1, receiver.url, "marker", nil))
	check(b, deliver(ctx, customer, receiver, "marker"))
}

// deliver publishes one event, and waits for its webhooks.
func deliver(ctx context.Context, customer *Customer, receiver *receiver, eventType string) error {
	receiver.expect(1)
	if _, err := customer.publish(ctx, batchOf(eventType, 1, load.Data)); err != nil {
		return err
	}
	return receiver.await(ctx)
}
