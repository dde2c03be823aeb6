package failures

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/lambdaedge"
	"github.com/eventail-dev/eventail/shared/port"
)

// OfLog returns the cleaner for a bucket of the log's changes. The log has been erased, so each
// of the organization's commits gets the value that it has there now, or is dropped if it has none.
func (b Bucket) OfLog(tables port.Tables) erasure.Cleaner {
	return b.cleaner("failed log batches", func(ctx context.Context, target erasure.Target, record json.RawMessage) (json.RawMessage, error) {
		var change events.DynamoDBEventRecord
		if err := json.Unmarshal(record, &change); err != nil {
			return nil, err
		}
		row := lambdaedge.DecodeRow(change.Change.NewImage)
		holdsRow := func(p port.Prefix) bool { return p.Table == port.Log && strings.HasPrefix(row.Partition, p.Partition) }
		if !slices.ContainsFunc(eventlog.Prefixes(target.Org), holdsRow) {
			return record, nil
		}
		if target.Whole {
			return nil, nil
		}
		item, err := tables.Get(ctx, port.Key{Table: port.Log, Partition: row.Partition, Sort: row.Sort})
		switch {
		case errors.Is(err, port.ErrNotFound):
			return nil, nil // it has expired
		case err != nil || bytes.Equal(item.Value, row.Value):
			return record, err
		}
		return replace(record, events.NewBinaryAttribute(item.Value), "dynamodb", "NewImage", layout.ValueAttribute)
	})
}
