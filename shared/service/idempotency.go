package service

import (
	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/idempotency"
)

// requestKey binds a caller's Idempotency-Key to an operation and its arguments. A digest of
// them is stored, so the operation's name and the arguments' JSON must never change.
func requestKey(caller *access.Caller, idempotencyKey, operation string, arguments ...any) (idempotency.Key, error) {
	return idempotency.NewKey(caller.Org, string(caller.Ref), idempotencyKey, operation, arguments)
}
