package api

import "github.com/eventail-dev/eventail/shared/idempotency"

// Repeatable is the header that makes a request safe to send again.
type Repeatable struct {
	IdempotencyKey string `header:"Idempotency-Key" doc:"A repeat within 7 days changes nothing, and gives the first answer."`
}

// key binds the header to an operation and its arguments. They are part of what is stored, so don't rename them.
func (r *Repeatable) key(c *call, operation string, arguments ...any) (idempotency.Key, error) {
	return idempotency.NewKey(c.Org, string(c.Ref), r.IdempotencyKey, operation, arguments)
}
