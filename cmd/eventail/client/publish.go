package client

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/event"
)

var fileName = regexp.MustCompile(`(?i)\.(jsonl?|ndjson|txt)$`)

type publishOptions struct {
	draft            eventail.Draft
	data, occurredAt string
	file, key        string
	again            bool
}

func newPublish() *cobra.Command {
	var o publishOptions
	command := connected(&cobra.Command{
		Use:   "publish {TYPE | --file FILE}",
		Short: "Publish an event, or a file of them",
		Long: `Publish an event, or a file of them: JSON Lines, an array or one object.

Within 7 days, running a file again records only what is missing, so it is safe after
an interruption, after fixing the line that was refused, or after adding lines at its end.
--again records it all anew.`,
		Example: `  eventail publish job.completed --data '{"id":81}' --namespace acme/prod/jobs
  eventail publish invoice.sent --data @invoice.json
  eventail publish --file events.jsonl`,
		Args: o.checkArgs,
	}, func(ctx context.Context, s session, args []string) error {
		if o.file != "" {
			return o.publishFile(ctx, s)
		}
		return o.publishOne(ctx, s, args[0])
	})
	flags := command.Flags()
	flags.StringVarP(&o.data, "data", "d", "{}", "the event's data: `JSON`, @FILE, or @- for standard input")
	flags.StringVar(&o.draft.Namespace, "namespace", "", "the `namespace` in which it happened")
	flags.StringVar(&o.draft.Workflow, "workflow", "", "its `workflow`")
	flags.StringVar(&o.draft.ExecutionID, "execution", "", "its execution's `id`")
	flags.StringVar(&o.draft.PrincipalID, "principal", "", "the `id` of who acted (default the publisher)")
	flags.StringVar(&o.occurredAt, "occurred-at", "", "the `time` at which it happened (default now)")
	flags.StringVarP(&o.file, "file", "f", "", "publish the events in this `file`, or - for standard input")
	flags.StringVar(&o.key, "idempotency-key", "", "a repeat with this `key` records nothing; for a file, a new key records it anew")
	flags.BoolVar(&o.again, "again", false, "record the file even if it has been published before")
	for _, name := range []string{"data", "namespace", "workflow", "execution", "principal", "occurred-at"} {
		command.MarkFlagsMutuallyExclusive("file", name)
	}
	command.MarkFlagsMutuallyExclusive("again", "idempotency-key")
	return command
}

func (o *publishOptions) checkArgs(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return usage.Errorf("unexpected argument %q: data goes in --data, in quotes", args[1])
	case (o.file == "") == (len(args) == 0):
		return usage.Errorf("give either a TYPE or --file")
	case len(args) == 1 && fileName.MatchString(args[0]) && exists(args[0]):
		// It is a valid type too, and a published event can't be taken back.
		return usage.Errorf("%s is a file: to publish its events, use --file", args[0])
	case o.again && o.file == "":
		return usage.Errorf("--again needs --file")
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (o *publishOptions) publishOne(ctx context.Context, s session, eventType string) (err error) {
	o.draft.Type = eventType
	if o.draft.Data, err = readData(ctx, o.data); err != nil {
		return err
	}
	if o.occurredAt != "" {
		if o.draft.OccurredAt, err = event.ParseTime("--occurred-at", o.occurredAt); err != nil {
			return usage.Errorf("%w", err)
		}
	}
	recorded, err := s.Events.Publish(ctx, o.draft, eventail.WithIdempotencyKey(o.key))
	if err != nil {
		return err
	}
	return s.Result(verbatim(recorded), "Published %s as %s", recorded.Type, recorded.ID)
}

func readData(ctx context.Context, flag string) (json.RawMessage, error) {
	text, err := readArgument(ctx, flag)
	switch data := json.RawMessage(text); {
	case err != nil:
		return nil, err
	case utf8.Valid(data) && json.Valid(data):
		return data, nil
	case strings.HasPrefix(flag, "@"):
		return nil, fmt.Errorf("%s is not one JSON value in UTF-8", flag)
	}
	return nil, usage.Errorf(`--data is not JSON, such as '{"id":81}'; if your shell drops the quotes, use --data @FILE`)
}
