package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A gate is what all processes know of a subscription's endpoint. Each attempt
// reads it, but while the endpoint is healthy and has no rate limit, none writes it.
type gate struct {
	// Endpoint says what the rest is about. A new URL or a reactivation starts afresh.
	Endpoint string `json:"endpoint"`
	// FailingSince is the first failure since the last success.
	FailingSince time.Time `json:"failingSince,omitzero"`
	Breaker      breaker   `json:"breaker,omitzero"`
	Crowd        crowd     `json:"crowd,omitzero"`
	Pace         pace      `json:"pace,omitzero"`

	version port.Version
}

func endpointOf(sub *subscription.Subscription) string {
	return fmt.Sprintf("%d/%d", sub.Activation, sub.Moves)
}

func (r route) gateKey() port.Key {
	return port.Key{Table: port.Deliveries, Partition: "gate/" + r.org + "/" + r.subscription, Sort: port.Only}
}

func (s *Service) readGate(ctx context.Context, to route, sub *subscription.Subscription) (gate, error) {
	item, err := s.Tables.Get(ctx, to.gateKey())
	if err != nil && !errors.Is(err, port.ErrNotFound) {
		return gate{}, fmt.Errorf("read gate: %w", err)
	}
	return decodeGate(sub, item)
}

func decodeGate(sub *subscription.Subscription, item port.Item) (gate, error) {
	g, err := port.DecodeJSON[gate](item)
	if err != nil {
		return g, fmt.Errorf("decode gate: %w", err)
	}
	if endpoint := endpointOf(sub); g.Endpoint != endpoint {
		g = gate{Endpoint: endpoint, Pace: g.Pace}
	}
	g.version = item.Version
	return g, nil
}

// updateGate stores a change to g, if change reports one. It reads the gate again if another process was first.
func (s *Service) updateGate(ctx context.Context, to route, sub *subscription.Subscription, g *gate, change func(*gate, time.Time) bool) error {
	stale := false
	return port.RetryConflicts(ctx, s.Clock, func() (err error) {
		if stale {
			if *g, err = s.readGate(ctx, to, sub); err != nil {
				return err
			}
		}
		stale = true
		if !change(g, s.Clock.Now().UTC()) {
			return nil
		}
		write := port.PutJSON(to.gateKey(), g).If(g.version)
		g.version = write.Version
		return s.Tables.Write(ctx, write)
	})
}
