package service

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/service/core"
)

// Ingest is the use cases of outbox tables and the ingest queue. [ingest.Service] describes them.
type Ingest interface {
	Ingest(ctx context.Context, as ingest.Principal, records []ingest.Record) []error
	Rejections(ctx context.Context, limit int) ([]ingest.Rejection, error)
	Replay(ctx context.Context) (published, left int, err error)
	Redact(ctx context.Context, target erasure.Target, as ingest.Principal, record ingest.Record, since time.Time) (rest string, changed bool, err error)
	CleanRejected(ctx context.Context, target erasure.Target, from string) (next string, err error)
}

func newIngest(c *core.Core, events *Events) *ingest.Service {
	return &ingest.Service{
		Directory: c.Directory, Publish: events.ingest, Log: c.Log,
		Tables: c.Backend.Tables, Queues: c.Backend.Queues, Shared: c.Backend.Shared, Clock: c.Clock, Logger: c.Logger,
	}
}
