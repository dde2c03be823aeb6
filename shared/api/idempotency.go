package api

import (
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/service"
)

// Repeatable is the header that makes a request safe to send again.
type Repeatable struct {
	IdempotencyKey string `header:"Idempotency-Key" doc:"A repeat within 7 days changes nothing, and gives the first answer."`
}

func (r *Repeatable) key(c *call, operation string, arguments ...any) (idempotency.Key, error) {
	return service.RequestKey(c.Caller, r.IdempotencyKey, operation, arguments...)
}
