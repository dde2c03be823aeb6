package service

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
)

// DeletePrincipal removes a principal, and then its consumers.
func (s *Service) DeletePrincipal(ctx context.Context, caller *access.Caller, id string, condition etag.Condition) error {
	principal, err := s.Directory.Delete(ctx, caller, id, condition)
	if err != nil {
		return err
	}
	// Nobody can reach them any more, so a failure only leaves a few small items behind.
	if err := s.Consumers.Forget(ctx, &access.Caller{Org: caller.Org, Principal: principal}); err != nil {
		s.Logger.WarnContext(ctx, "forget a deleted principal's consumers", "org", caller.Org, "principal", id, "error", err)
	}
	return nil
}
