package service

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/consumer"
	"github.com/eventail-dev/eventail/shared/etag"
)

// Consumers is the use cases of a principal's named cursors.
type Consumers struct {
	store *consumer.Store
}

// List returns the caller's consumers, in the order of their names. Measuring lag
// reads the log, so that is left to Measure, for those that will be shown.
func (s *Consumers) List(ctx context.Context, caller *access.Caller) ([]consumer.Consumer, error) {
	return s.store.List(ctx, caller)
}

// Measure returns the lag of each of the caller's consumers.
func (s *Consumers) Measure(ctx context.Context, caller *access.Caller, consumers []consumer.Consumer) ([]consumer.Status, error) {
	return s.store.Measure(ctx, caller, consumer.Thorough, consumers...)
}

// Get returns one of the caller's consumers, with its lag.
func (s *Consumers) Get(ctx context.Context, caller *access.Caller, name string) (consumer.Status, error) {
	stored, err := s.store.Get(ctx, caller, name)
	if err != nil {
		return consumer.Status{}, err
	}
	return s.status(ctx, caller, stored, consumer.Thorough)
}

// Put creates or moves a consumer. A reader does that after every page, so only the first of its lag is counted.
func (s *Consumers) Put(ctx context.Context, caller *access.Caller, name, cursor string, condition etag.Condition) (consumer.Status, error) {
	stored, err := s.store.Put(ctx, caller, name, cursor, condition)
	if err != nil {
		return consumer.Status{}, err
	}
	return s.status(ctx, caller, stored, consumer.Glance)
}

// Delete drops one of the caller's consumers.
func (s *Consumers) Delete(ctx context.Context, caller *access.Caller, name string, condition etag.Condition) error {
	return s.store.Delete(ctx, caller, name, condition)
}

func (s *Consumers) status(ctx context.Context, caller *access.Caller, stored consumer.Consumer, effort consumer.Effort) (consumer.Status, error) {
	statuses, err := s.store.Measure(ctx, caller, effort, stored)
	if err != nil {
		return consumer.Status{}, err
	}
	return statuses[0], nil
}
