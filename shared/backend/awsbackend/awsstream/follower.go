// Package awsstream follows a DynamoDB table's stream, for a process that
// stands in for Lambda's event source mapping.
//
// Of the processes that follow one table, the one that holds a lease reads and
// the others wait. The lease and the checkpoints are one item. Another process
// takes over at once after a graceful stop, and within seconds of a crash.
package awsstream

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/port"
)

// pauseAfterFailure comes before the next try at anything that failed.
const pauseAfterFailure = 500 * time.Millisecond

// A Follower reads one table's stream.
type Follower struct {
	Config aws.Config
	Table  string
	// Backend keeps the lease, under the key Lease.
	Backend port.Backend
	Lease   port.Key
	// Handle gets each record at least once. A batch that it fails is passed again after a pause.
	Handle func(ctx context.Context, streamARN string, records []types.Record) error
	// Remedy tells an operator what to do if records left the stream unread.
	Remedy string
	Logger *slog.Logger
}

// Run follows the stream until ctx ends. It outlasts any failure.
func (f *Follower) Run(ctx context.Context) {
	self := rand.Text()
	if !f.Backend.Shared {
		self = "alone" // so that a restart need not wait for its own lease
	}
	for {
		err := f.readUnderLease(ctx, self)
		if ctx.Err() == nil {
			f.Logger.WarnContext(ctx, "following the change stream failed, and will resume", "table", f.Table, "error", err)
		}
		if port.Sleep(ctx, pauseAfterFailure) != nil {
			return
		}
	}
}

// readUnderLease waits for the lease, and reads until ctx ends or something fails.
func (f *Follower) readUnderLease(ctx context.Context, self string) error {
	stream, err := StreamOf(ctx, f.Config, f.Table)
	if err != nil {
		return err
	}
	lease := &lease{tables: f.Backend.Tables, key: f.Lease, self: self}
	defer func() {
		if err := lease.release(ctx); err != nil {
			f.Logger.WarnContext(ctx, "the change stream's lease is left to run out", "error", err)
		}
	}()
	if err := lease.acquire(ctx); err != nil {
		return fmt.Errorf("acquire lease: %w", err)
	}
	reader := &reader{Follower: f, client: dynamodbstreams.NewFromConfig(f.Config), stream: stream, lease: lease}
	group, leased := errgroup.WithContext(ctx)
	group.Go(func() error { return lease.keep(leased) })
	group.Go(func() error { return reader.run(leased) })
	return group.Wait()
}

// StreamOf returns the ARN of a table's stream, which must hold new images.
func StreamOf(ctx context.Context, config aws.Config, table string) (string, error) {
	out, err := dynamodb.NewFromConfig(config).DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})
	if err != nil {
		return "", fmt.Errorf("table %s: %w", table, err)
	}
	if stream := out.Table.StreamSpecification; stream != nil && aws.ToBool(stream.StreamEnabled) {
		switch types.StreamViewType(stream.StreamViewType) {
		case types.StreamViewTypeNewImage, types.StreamViewTypeNewAndOldImages:
			return aws.ToString(out.Table.LatestStreamArn), nil
		}
	}
	return "", fmt.Errorf("table %s has no stream of the type NEW_IMAGE or NEW_AND_OLD_IMAGES", table)
}
