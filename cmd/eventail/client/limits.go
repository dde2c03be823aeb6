package client

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

// noLimit is how a flag spells eventail.NoLimit.
const noLimit = "none"

// A limitFlag sets one field of a change, which stays nil unless the flag is given.
type limitFlag struct{ field **int }

func (f limitFlag) Type() string { return "limit" }

func (f limitFlag) String() string {
	switch {
	case *f.field == nil:
		return ""
	case **f.field == eventail.NoLimit:
		return noLimit
	}
	return strconv.Itoa(**f.field)
}

func (f limitFlag) Set(text string) error {
	if text == noLimit {
		*f.field = new(eventail.NoLimit)
		return nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil {
		return errors.New(`must be a whole number or "none"`)
	}
	*f.field = &limit
	return nil
}

func addLimitFlags(command *cobra.Command, change *eventail.LimitsChange) {
	flags := command.Flags()
	flags.Var(limitFlag{&change.Subscriptions}, "max-subscriptions", `the most subscriptions, or "none" for no limit`)
	flags.Var(limitFlag{&change.Streams}, "max-streams", `the most open streams, or "none" for no limit`)
	flags.Var(limitFlag{&change.RequestsPerSecond}, "max-requests-per-second", `the most requests in a second, or "none" for no limit`)
	flags.Var(limitFlag{&change.EventsPerSecond}, "max-events-per-second", `the most events published in a second, or "none" for no limit`)
}
