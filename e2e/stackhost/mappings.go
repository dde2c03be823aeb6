package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/localstack/standins"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend/awsstream"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/delivery"
	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/sweep"
	"github.com/eventail-dev/eventail/shared/lambdaedge"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/server"
	"github.com/eventail-dev/eventail/shared/service"
)

var errReported = errors.New("the function reported a failure")

// feed plays the event source mappings and the schedule until ctx ends.
func (d *deployment) feed(ctx context.Context, f functions) error {
	// The follower handles each answer to GetRecords before it asks again. That answer
	// has the form of a Lambda event, so dispatch gets the stand-in's own records.
	var answer string
	overheard := standins.Intercept(d.aws, func(call standins.Call) standins.Reply {
		reply := call.Forward()
		if call.Operation == "GetRecords" {
			answer = reply.Body
		}
		return reply
	})
	storage := &server.Storage{
		Backend: awsbackend.New(d.aws, d.resources),
		Changes: awsstream.NewChanges(overheard, d.resources, slog.Default()),
	}
	return server.Feed(ctx, storage, budget.Default(), slog.Default(), server.Handlers{
		Dispatch: func(ctx context.Context, _ []port.Item) error {
			return d.invokeWithChanges(ctx, f.dispatch.Deliveries.Dispatch, answer)
		},
		Deliver: func(ctx context.Context, batch []port.Received) []error {
			return invokeWithMessages(ctx, f.deliver.Deliveries.Deliver, batch)
		},
		Sweep: func(ctx context.Context) error {
			_, err := f.sweep.Deliveries.Sweep(ctx)
			return err
		},
	})
}

// driveErasures runs the other half of the sweep function until ctx ends, more often than the stack does, so that no test waits for a minute.
func driveErasures(ctx context.Context, function *sweep.Function) {
	const interval = 5 * time.Second
	for ctx.Err() == nil {
		invocation, cancel := context.WithTimeout(ctx, delivery.SweepInterval)
		function.Erase(invocation)
		cancel()
		_ = port.Sleep(ctx, interval) // the loop sees if ctx has ended
	}
}

// feedIngest plays the mappings of the outboxes and the ingest queue until ctx ends.
func (d *deployment) feedIngest(ctx context.Context, sources server.Sources, ingest *deployed.Function) {
	handler := sources.Handler(service.Around(ingest.Core))
	sources.Feed(ctx, awsbackend.New(d.aws, d.resources), slog.Default(), func(ctx context.Context, event ingestedge.Event) (ingestedge.Response, error) {
		return invoke(ctx, handler.Handle, event)
	})
}

func (d *deployment) invokeWithChanges(ctx context.Context, handle func(context.Context, []port.Item) error, answer string) error {
	var event struct{ Records []json.RawMessage }
	if err := json.Unmarshal([]byte(answer), &event); err != nil {
		return err
	}
	for _, change := range event.Records {
		if err := d.noteChange(change); err != nil {
			return err
		}
	}
	return invokeInParts(ctx, lambdaedge.Changes(handle), event.Records)
}

func (d *deployment) noteChange(change json.RawMessage) error {
	var kind struct{ EventName events.DynamoDBOperationType }
	if err := json.Unmarshal(change, &kind); err != nil || kind.EventName == events.DynamoDBOperationTypeRemove {
		return err
	}
	return d.records.Change(string(kind.EventName), change)
}

// invokeInParts cuts a batch to fit a payload, as a mapping does.
func invokeInParts(
	ctx context.Context, handler func(context.Context, events.DynamoDBEvent) (events.DynamoDBEventResponse, error), records []json.RawMessage,
) error {
	response, err := invoke(ctx, handler, map[string]any{"Records": records})
	if half := len(records) / 2; errors.Is(err, errEventTooLarge) && half > 0 {
		return errors.Join(invokeInParts(ctx, handler, records[:half]), invokeInParts(ctx, handler, records[half:]))
	}
	if len(response.BatchItemFailures) > 0 {
		return errReported
	}
	return err
}

func invokeWithMessages(ctx context.Context, handle func(context.Context, []port.Received) []error, batch []port.Received) []error {
	var event events.SQSEvent
	for i, message := range batch {
		event.Records = append(event.Records, events.SQSMessage{
			EventSource: "aws:sqs", MessageId: strconv.Itoa(i), ReceiptHandle: message.Receipt,
			Body: message.Body, Attributes: map[string]string{"MessageGroupId": message.Group},
		})
	}
	response, err := invoke(ctx, lambdaedge.Messages(handle), event)
	errs := slices.Repeat([]error{err}, len(batch))
	for _, failure := range response.BatchItemFailures {
		i := slices.IndexFunc(event.Records, func(m events.SQSMessage) bool { return m.MessageId == failure.ItemIdentifier })
		if i < 0 {
			return slices.Repeat([]error{errReported}, len(batch)) // a wrong identifier fails the batch
		}
		errs[i] = errReported
	}
	return errs
}
