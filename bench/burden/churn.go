package burden

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	// places is how many subscriptions an organization may have.
	places = 10_000
	// ownLimit is how many of them the limited principal may have.
	ownLimit = 100
)

// churn has two principals create and delete subscriptions until they are refused: one with a limit, and one without.
func churn(b *testing.B, stage *Stage) Round {
	admin, receiver := stage.NewCustomer(b), stage.newReceiver(b, 1)
	c := churner{admin, receiver.url + "/0"}
	return func(ctx context.Context, _ int) (Finding, error) {
		if err := c.withALimit(ctx); err != nil {
			return Finding{}, fmt.Errorf("with a limit: %w", err)
		}
		taken, err := c.withoutALimit(ctx)
		if err != nil {
			return Finding{}, fmt.Errorf("without a limit: %w", err)
		}
		return Finding{Text: fmt.Sprintf("Its limit stops it at %d, and a purge frees a place. With no limit, deleting it frees all %s.",
			ownLimit, table.Number(float64(taken)))}, nil
	}
}

type churner struct {
	admin *Customer
	url   string
}

const churnerPath = "/v1/principals/churner"

func (c churner) withALimit(ctx context.Context) error {
	principal, err := c.newPrincipal(ctx, harness.Object{"subscriptions": ownLimit})
	if err != nil {
		return err
	}
	deleted, err := c.takeEveryPlace(ctx, principal)
	if err != nil {
		return err
	}
	if len(deleted) != ownLimit {
		return fmt.Errorf("it was stopped after %d subscriptions, and its limit is %d", len(deleted), ownLimit)
	}
	if err := c.borrowAPlace(ctx, c.admin); err != nil {
		return fmt.Errorf("its limit stopped the admin: %w", err)
	}
	if err := purge(ctx, principal, deleted[0]); err != nil {
		return err
	}
	if err := c.borrowAPlace(ctx, principal); err != nil {
		return fmt.Errorf("a purge freed no place: %w", err)
	}
	return c.admin.call(ctx, http.MethodDelete, churnerPath, nil, nil)
}

func (c churner) withoutALimit(ctx context.Context) (taken int, err error) {
	principal, err := c.newPrincipal(ctx, harness.Object{})
	if err != nil {
		return 0, err
	}
	deleted, err := c.takeEveryPlace(ctx, principal)
	if err != nil {
		return 0, err
	}
	if len(deleted) != places {
		return 0, fmt.Errorf("it was stopped after %d subscriptions, and %d places were free", len(deleted), places)
	}
	if err := c.admin.call(ctx, http.MethodDelete, churnerPath, nil, nil); err != nil {
		return 0, err
	}
	if err := c.borrowAPlace(ctx, c.admin); err != nil {
		return 0, fmt.Errorf("deleting it freed no place: %w", err)
	}
	return len(deleted), nil
}

func (c churner) newPrincipal(ctx context.Context, limits harness.Object) (*Customer, error) {
	grant := harness.Object{"permissions": []string{"events:read", "subscriptions:manage"}, "namespacePrefix": "churner/", "limits": limits}
	if err := c.admin.call(ctx, http.MethodPut, churnerPath, grant, nil); err != nil {
		return nil, err
	}
	var key harness.Key
	err := c.admin.call(ctx, http.MethodPost, churnerPath+"/keys", nil, &key)
	return &Customer{site: c.admin.site, key: key.Key}, err
}

// takeEveryPlace creates and deletes subscriptions until it is told that a limit is reached.
func (c churner) takeEveryPlace(ctx context.Context, principal *Customer) (deleted []harness.Subscription, err error) {
	const workers = 4
	var mu sync.Mutex
	err = each(ctx, workers, workers, func(ctx context.Context, _ int) error {
		for range places + 1 {
			subscription, err := principal.subscribe(ctx, c.url, noise, nil)
			if isLimitReached(err) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := principal.call(ctx, http.MethodDelete, subscription.Path(), nil, nil); err != nil {
				return err
			}
			mu.Lock()
			deleted = append(deleted, subscription)
			mu.Unlock()
		}
		return errors.New("no limit stopped it")
	})
	return deleted, err
}

func (c churner) borrowAPlace(ctx context.Context, principal *Customer) error {
	subscription, err := principal.subscribe(ctx, c.url, noise, nil)
	if err != nil {
		return err
	}
	return purge(ctx, principal, subscription)
}

func purge(ctx context.Context, principal *Customer, subscription harness.Subscription) error {
	return principal.call(ctx, http.MethodDelete, subscription.Path()+"?purge=true", nil, nil)
}

func isLimitReached(err error) bool {
	refusal, ok := errors.AsType[statusError](err)
	return ok && refusal.status == http.StatusConflict && bytes.Contains(refusal.body, []byte(`"limit_reached"`))
}
