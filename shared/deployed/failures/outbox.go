package failures

import (
	"context"
	"encoding/json"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
)

// A Redact is [ingest.Service.Redact].
type Redact func(ctx context.Context, target erasure.Target, as ingest.Principal, record ingest.Record, since time.Time) (rest string, changed bool, err error)

// OfOutboxes returns the cleaner for a bucket of the outbox tables' changes.
func (b Bucket) OfOutboxes(outboxes ingest.Sources, redact Redact) erasure.Cleaner {
	return b.cleaner("failed outbox batches", func(ctx context.Context, target erasure.Target, record json.RawMessage) (json.RawMessage, error) {
		var change ingestedge.Record
		if err := json.Unmarshal(record, &change); err != nil {
			return nil, err
		}
		if change.Change.NewImage[ingestedge.Attribute] == nil {
			return record, nil // it is one of the producer's own items
		}
		var written struct {
			Change struct{ ApproximateCreationDateTime events.SecondsEpochTime } `json:"dynamodb"`
		}
		if err := json.Unmarshal(record, &written); err != nil {
			return nil, err
		}
		item, err := change.Convert()
		if err != nil {
			return nil, err
		}
		as, attached := outboxes[ingestedge.TableOf(change.EventSourceARN)]
		if !attached {
			as = ingest.Principal{Org: access.DefaultOrg} // whose it was is forgotten, but its events may name their organizations
		}
		rest, changed, err := redact(ctx, target, as, item, written.Change.ApproximateCreationDateTime.Time)
		switch {
		case err != nil || !changed:
			return record, err
		case rest == "":
			return nil, nil
		}
		return replace(record, map[string]string{"S": rest}, "dynamodb", "NewImage", ingestedge.Attribute)
	})
}
