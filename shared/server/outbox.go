package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/awsstream"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
	"github.com/eventail-dev/eventail/shared/port"
)

func outboxFollower(config aws.Config, table string, backend port.Backend, logger *slog.Logger, invoke Invoke) *awsstream.Follower {
	return &awsstream.Follower{
		Config: config, Table: table, Backend: backend, Logger: logger,
		Lease:  port.Key{Table: port.State, Partition: "outbox-follower/" + table, Sort: port.Only},
		Remedy: "send the table's items again, as docs/outbox.md says",
		Handle: func(ctx context.Context, streamARN string, records []types.Record) (err error) {
			event := ingestedge.Event{Records: make([]ingestedge.Record, len(records))}
			for i, record := range records {
				event.Records[i], err = lambdaRecord(streamARN, record)
				if err != nil {
					return err
				}
			}
			response, err := invoke(ctx, event)
			if count := len(response.Failures); count > 0 {
				return fmt.Errorf("%d records were not ingested", count)
			}
			return err
		},
	}
}

// lambdaRecord converts a stream's record to the form in which Lambda delivers it. It leaves out
// the producer's own attributes, which ingest doesn't read.
func lambdaRecord(streamARN string, record types.Record) (converted ingestedge.Record, err error) {
	image := map[string]json.RawMessage{}
	switch attribute := record.Dynamodb.NewImage[ingestedge.Attribute].(type) {
	case nil:
	case *types.AttributeValueMemberS:
		image[ingestedge.Attribute], err = json.Marshal(map[string]string{"S": attribute.Value})
	default:
		image[ingestedge.Attribute], err = json.Marshal(attribute) // for an operator to read
	}
	return ingestedge.Record{
		EventSource: ingestedge.FromStream, EventSourceARN: streamARN, EventID: aws.ToString(record.EventID), EventName: string(record.EventName),
		Change: ingestedge.Change{SequenceNumber: aws.ToString(record.Dynamodb.SequenceNumber), NewImage: image},
	}, err
}
