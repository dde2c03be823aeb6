package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

// A precondition holds the flags on which a change depends.
type precondition struct {
	etag       string
	createOnly bool
}

func (p *precondition) addIfMatchFlag(command *cobra.Command) {
	command.Flags().StringVar(&p.etag, "if-match", "", "fail unless it still has this `ETag`")
}

// addPutFlags is for a command that creates or replaces.
func (p *precondition) addPutFlags(command *cobra.Command) {
	p.addIfMatchFlag(command)
	command.Flags().BoolVar(&p.createOnly, "create-only", false, "fail if it exists")
	command.MarkFlagsMutuallyExclusive("if-match", "create-only")
}

// withIfMatch returns a command whose only flag of its own is --if-match.
func withIfMatch(command *cobra.Command, run func(context.Context, session, []string, precondition) error) *cobra.Command {
	var p precondition
	p.addIfMatchFlag(command)
	return connected(command, func(ctx context.Context, s session, args []string) error { return run(ctx, s, args, p) })
}

// ifMatch makes the changes to one kind of record depend on the ETag, if there is one.
func ifMatch[R interface{ IfMatch(string) R }](records R, p precondition) R {
	switch {
	case p.etag == "":
		return records
	case p.etag == "*" || strings.Contains(p.etag, `"`):
		return records.IfMatch(p.etag)
	}
	return records.IfMatch(`"` + p.etag + `"`) // a shell takes the quotes off an ETag that is pasted
}

type creatable[R any] interface {
	IfMatch(string) R
	CreateOnly() R
}

// conditionalPut is ifMatch for the records that a Put also creates.
func conditionalPut[R creatable[R]](records R, p precondition) R {
	if p.createOnly {
		return records.CreateOnly()
	}
	return ifMatch(records, p)
}

// explainRace words a precondition's failure for a user who may not have set it.
func explainRace(err error, consequence string) error {
	if errors.Is(err, eventail.ErrPreconditionFailed) {
		return fmt.Errorf("%w; someone else came between, so %s", err, consequence)
	}
	return err
}

func addIdempotencyFlag(command *cobra.Command, key *string) {
	command.Flags().StringVar(key, "idempotency-key", "", "a repeat with this `key`, within 7 days, does nothing and shows the first result")
}

// withKey sends the idempotency key, if there is one, in place of the SDK's random one.
func withKey[R interface{ WithIdempotencyKey(string) R }](records R, key string) R {
	if key == "" {
		return records
	}
	return records.WithIdempotencyKey(key)
}
