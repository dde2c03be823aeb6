package awsstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	pollEvery = 150 * time.Millisecond
	// listEvery is how soon the children of a shard that has split are found.
	listEvery = 2 * time.Second
	// maxRecords is the most that the handler gets at once, as by default from Lambda.
	maxRecords = 100
)

// A reader reads the shards round-robin. No order is promised between items, so a
// child need not wait for its parent.
type reader struct {
	*Follower
	client *dynamodbstreams.Client
	stream string
	lease  *lease

	// iterators has an entry for each unfinished shard; nil means not yet asked for.
	iterators map[string]*string
}

func (r *reader) run(ctx context.Context) error {
	var listed time.Time
	for {
		if time.Since(listed) > listEvery {
			if err := r.findShards(ctx); err != nil {
				return fmt.Errorf("list shards: %w", err)
			}
			listed = time.Now()
		}
		pause := pollEvery
		for _, shard := range slices.Sorted(maps.Keys(r.iterators)) {
			count, err := r.readShard(ctx, shard)
			if err != nil {
				return fmt.Errorf("read shard %s: %w", shard, err)
			}
			if count > 0 {
				pause = 0
			}
		}
		if err := port.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (r *reader) findShards(ctx context.Context) error {
	var shards []string
	input := &dynamodbstreams.DescribeStreamInput{StreamArn: &r.stream}
	for more := true; more; more = input.ExclusiveStartShardId != nil {
		out, err := r.client.DescribeStream(ctx, input)
		if err != nil {
			return err
		}
		for _, shard := range out.StreamDescription.Shards {
			shards = append(shards, aws.ToString(shard.ShardId))
		}
		input.ExclusiveStartShardId = out.StreamDescription.LastEvaluatedShardId
	}
	r.lease.forgetAllBut(shards)
	iterators := map[string]*string{}
	for _, shard := range shards {
		if !r.lease.checkpoint(shard).Finished {
			iterators[shard] = r.iterators[shard]
		}
	}
	r.iterators = iterators
	return nil
}

// readShard handles a shard's next records, and returns how many there were.
func (r *reader) readShard(ctx context.Context, shard string) (int, error) {
	from := r.lease.checkpoint(shard)
	out, err := r.getRecords(ctx, shard, from)
	if _, expired := errors.AsType[*types.ExpiredIteratorException](err); expired {
		r.iterators[shard] = nil
		return 0, nil
	}
	if _, trimmed := errors.AsType[*types.TrimmedDataAccessException](err); trimmed {
		if from.Sequence != "" {
			r.Logger.WarnContext(ctx, "the checkpoint has left the change stream, which keeps 24 hours: "+r.Remedy,
				"table", r.Table, "shard", shard, "sequence", from.Sequence)
		}
		r.iterators[shard] = nil
		return 0, r.lease.advance(ctx, shard, checkpoint{})
	}
	if err != nil {
		return 0, err
	}
	if err := r.handleUntilDone(ctx, out.Records); err != nil {
		return 0, err
	}

	to := checkpoint{Sequence: from.Sequence, Finished: out.NextShardIterator == nil}
	if count := len(out.Records); count > 0 {
		to.Sequence = aws.ToString(out.Records[count-1].Dynamodb.SequenceNumber)
	}
	r.iterators[shard] = out.NextShardIterator
	if to.Finished {
		delete(r.iterators, shard)
	}
	if to == from {
		return 0, nil
	}
	return len(out.Records), r.lease.advance(ctx, shard, to)
}

func (r *reader) getRecords(ctx context.Context, shard string, from checkpoint) (*dynamodbstreams.GetRecordsOutput, error) {
	iterator := r.iterators[shard]
	if iterator == nil {
		input := &dynamodbstreams.GetShardIteratorInput{
			StreamArn: &r.stream, ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
		}
		if from.Sequence != "" {
			input.ShardIteratorType, input.SequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, &from.Sequence
		}
		out, err := r.client.GetShardIterator(ctx, input)
		if err != nil {
			return nil, err
		}
		iterator = out.ShardIterator
		if iterator == nil {
			return &dynamodbstreams.GetRecordsOutput{}, nil // The shard is closed, with nothing left.
		}
	}
	return r.client.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: iterator, Limit: aws.Int32(maxRecords)})
}

func (r *reader) handleUntilDone(ctx context.Context, records []types.Record) error {
	if len(records) == 0 {
		return nil
	}
	for {
		err := r.Handle(ctx, r.stream, records)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			r.Logger.WarnContext(ctx, "handling changes failed, and will be tried again", "error", err)
		}
		if err := port.Sleep(ctx, pauseAfterFailure); err != nil {
			return err
		}
	}
}
