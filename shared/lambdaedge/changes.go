// Package lambdaedge adapts Lambda's batch events to plain functions. Failures
// are logged with slog's default logger, and reported as partial batch
// failures, which the event source mapping must have switched on.
//
// HTTP requests are in package httpedge, which the other functions need not link.
package lambdaedge

import (
	"context"
	"log/slog"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/lambdaedge/invocation"
	"github.com/eventail-dev/eventail/shared/port"
)

// Changes returns a Lambda handler that passes handle the items that were put
// into the Log table. Lambda sends again those from the first that fails.
func Changes(handle func(context.Context, []port.Item) error) func(context.Context, events.DynamoDBEvent) (events.DynamoDBEventResponse, error) {
	return func(ctx context.Context, event events.DynamoDBEvent) (events.DynamoDBEventResponse, error) {
		response := events.DynamoDBEventResponse{BatchItemFailures: []events.DynamoDBBatchItemFailure{}}
		ctx, cancel := invocation.Work(ctx)
		defer cancel()
		items, sequences := itemsOf(ctx, event.Records)
		if len(items) == 0 || handle(ctx, items) == nil {
			return response, nil
		}
		// Lambda retries from the record that is reported, and in the end gives up on it. Handling
		// the items one by one finds the one that fails, so that those before it are not given up too.
		for i := range items {
			if err := handle(ctx, items[i:i+1]); err != nil {
				slog.ErrorContext(ctx, "handling a change failed", "sequence", sequences[i], "error", err)
				if i == 0 && len(items) > 1 {
					return response, err // only a failed invocation makes Lambda halve the batch
				}
				response.BatchItemFailures = []events.DynamoDBBatchItemFailure{{ItemIdentifier: sequences[i]}}
				break
			}
		}
		return response, nil
	}
}

// itemsOf returns the items that were put, unless quietly. One that Eventail
// did not write is left out, since retrying it would only block the shard.
func itemsOf(ctx context.Context, records []events.DynamoDBEventRecord) (items []port.Item, sequences []string) {
	for _, record := range records {
		if record.EventName == string(events.DynamoDBOperationTypeRemove) {
			continue
		}
		row := DecodeRow(record.Change.NewImage)
		if row.Quiet {
			continue
		}
		item, err := row.Item(port.Log)
		if err != nil {
			slog.ErrorContext(ctx, "skipping a foreign item in the log table",
				"sequence", record.Change.SequenceNumber, "error", err)
			continue
		}
		items = append(items, item)
		sequences = append(sequences, record.Change.SequenceNumber)
	}
	return items, sequences
}

// DecodeRow reads the attributes that Eventail writes from an image in a stream.
func DecodeRow(image map[string]events.DynamoDBAttributeValue) layout.Row {
	var row layout.Row
	for name, attribute := range image {
		switch attribute.DataType() {
		case events.DataTypeString:
			row.SetString(name, attribute.String())
		case events.DataTypeNumber:
			row.SetNumber(name, attribute.Number())
		case events.DataTypeBinary:
			row.SetBinary(name, attribute.Binary())
		}
	}
	return row
}
