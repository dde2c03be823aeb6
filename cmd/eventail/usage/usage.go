// Package usage checks command lines, and tells a mistake in one from a failure.
package usage

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/service/core"
)

type mistake struct{ error }

// Errorf returns a mistake in the command line.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Is reports whether err is a mistake in the command line.
func Is(err error) bool { return errors.As(err, new(mistake)) }

// Execute runs root. Whatever cobra refuses before a command starts is a mistake in the command line.
func Execute(root *cobra.Command) (*cobra.Command, error) {
	started := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		// Cobra checks these only after the hooks.
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		started = err == nil
		return err
	}
	command, err := root.ExecuteC()
	if err != nil && !started {
		err = mistake{err}
	}
	return command, err
}

// RefuseEmpty keeps a script's unset variable from standing for a flag's default, such as "all".
func RefuseEmpty(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return Errorf("--%s is empty", name)
		}
	}
	return nil
}

// Time reads a flag that holds a time, or how long before now it was.
func Time(flag, text string, now time.Time) (time.Time, error) {
	if ago, err := core.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	return absoluteTime(flag, text)
}

// FutureTime reads a flag that holds a time, or how long after now it will be.
func FutureTime(flag, text string, now time.Time) (time.Time, error) {
	if ahead, err := core.ParseDuration(text); err == nil {
		return now.Add(ahead), nil
	}
	return absoluteTime(flag, text)
}

func absoluteTime(flag, text string) (time.Time, error) {
	t, err := event.ParseTime(flag, text)
	if err != nil {
		return t, Errorf("--%s: %q is not a time such as 2026-03-01T10:00:00Z, or a duration such as 36h", flag, text)
	}
	return t, nil
}
