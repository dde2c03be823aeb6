package awsstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/port"
)

var leaseKey = port.Key{Table: port.State, Partition: "follower", Sort: port.Only}

type changes struct {
	config    aws.Config
	resources awsbackend.Resources
	logger    *slog.Logger
}

// NewChanges returns the change stream of a deployment's Log table. It makes no request.
func NewChanges(cfg aws.Config, resources awsbackend.Resources, logger *slog.Logger) port.Changes {
	return &changes{cfg, resources, logger}
}

// Follow fails only if a table is not configured. It outlasts any other failure.
func (c *changes) Follow(ctx context.Context, handle func(context.Context, []port.Item) error) error {
	logTable, logErr := c.resources.TableName(port.Log)
	_, stateErr := c.resources.TableName(leaseKey.Table)
	if err := errors.Join(logErr, stateErr); err != nil {
		return fmt.Errorf("follow changes: %w", err)
	}
	follower := &Follower{
		Config: c.config, Table: logTable, Backend: awsbackend.New(c.config, c.resources), Lease: leaseKey,
		Remedy: "run eventail redispatch for the time that was missed", Logger: c.logger,
		Handle: func(ctx context.Context, _ string, records []types.Record) error {
			if items := c.itemsOf(ctx, records); len(items) > 0 {
				return handle(ctx, items)
			}
			return nil
		},
	}
	follower.Run(ctx)
	return nil
}

// itemsOf returns the items that were put, unless quietly. One that Eventail
// did not write is left out, since no retry could make sense of it.
func (c *changes) itemsOf(ctx context.Context, records []types.Record) []port.Item {
	var items []port.Item
	for _, record := range records {
		if record.EventName == types.OperationTypeRemove {
			continue
		}
		row := decodeRow(record.Dynamodb.NewImage)
		if row.Quiet {
			continue
		}
		item, err := row.Item(port.Log)
		if err != nil {
			c.logger.ErrorContext(ctx, "skipping a foreign item in the log table",
				"sequence", aws.ToString(record.Dynamodb.SequenceNumber), "error", err)
			continue
		}
		items = append(items, item)
	}
	return items
}

func decodeRow(image map[string]types.AttributeValue) layout.Row {
	var row layout.Row
	for name, attribute := range image {
		switch a := attribute.(type) {
		case *types.AttributeValueMemberS:
			row.SetString(name, a.Value)
		case *types.AttributeValueMemberN:
			row.SetNumber(name, a.Value)
		case *types.AttributeValueMemberB:
			row.SetBinary(name, a.Value)
		}
	}
	return row
}
