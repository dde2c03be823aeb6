package burden

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/e2e/harness"
)

// A limited is an organization whose one subscription is given a rate limit.
type limited struct {
	customer     *Customer
	receiver     *receiver
	subscription harness.Subscription
}

func newLimited(b *testing.B, stage *Stage) limited {
	customer, receiver := stage.NewCustomer(b), stage.newReceiver(b, 1)
	subscription, err := customer.subscribe(stage.ctx, receiver.url+"/0", noise, nil)
	check(b, err)
	return limited{customer, receiver, subscription}
}

// setRate clears the limit if the rate is 0.
func (l limited) setRate(ctx context.Context, rate int) error {
	change := harness.Object{"rateLimit": nil}
	if rate > 0 {
		change["rateLimit"] = rate
	}
	return l.customer.call(ctx, http.MethodPatch, l.subscription.Path(), change, nil)
}

// queueThenDrain queues hundreds of events at one a second, changes the rate, and waits for them all.
// It returns how much longer they took than the new rate allows.
func (l limited) queueThenDrain(ctx context.Context, hundreds, rate int) (late time.Duration, err error) {
	if err := l.setRate(ctx, 1); err != nil {
		return 0, err
	}
	l.receiver.expect(100 * hundreds)
	if err := l.customer.fill(ctx, batchOf(noise, 100, load.Data), hundreds); err != nil {
		return 0, err
	}
	// By then each event has been tried, and put off.
	if err := Sleep(ctx, 5*time.Second); err != nil {
		return 0, err
	}
	if l.receiver.missing() == 0 {
		return 0, errors.New("the rate limit held nothing back")
	}
	due := time.Now()
	if rate > 0 {
		due = due.Add(time.Duration(l.receiver.missing()) * time.Second / time.Duration(rate))
	}
	if err := l.setRate(ctx, rate); err != nil {
		return 0, err
	}
	err = l.receiver.await(ctx)
	return max(time.Since(due), 0), err
}

func raisedRate(b *testing.B, stage *Stage) Round {
	const promised = 10 * time.Second
	subscriptions, rates := []limited{newLimited(b, stage), newLimited(b, stage)}, []int{100, 0}
	return func(ctx context.Context, _ int) (Finding, error) {
		var late [2]time.Duration
		err := each(ctx, 2, 2, func(ctx context.Context, i int) (err error) {
			late[i], err = subscriptions[i].queueThenDrain(ctx, 3, rates[i])
			return err
		})
		return Finding{
			Text:   fmt.Sprintf("They follow a rate of 100 after %s, and none after %s", Spell(late[0]), Spell(late[1])),
			Missed: max(late[0], late[1]) > promised,
		}, err
	}
}

func drainedBacklog(b *testing.B, stage *Stage) Round {
	l := newLimited(b, stage)
	return func(ctx context.Context, _ int) (Finding, error) {
		if _, err := l.queueThenDrain(ctx, 50, 0); err != nil {
			return Finding{}, err
		}
		if err := l.setRate(ctx, 1); err != nil {
			return Finding{}, err
		}
		started := time.Now()
		err := deliver(ctx, l.customer, l.receiver, noise)
		took := time.Since(started)
		return Finding{Text: "A new event arrives after " + Spell(took), Missed: took > Tolerable.Webhook}, err
	}
}
