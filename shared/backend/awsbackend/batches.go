package awsbackend

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/eventail-dev/eventail/shared/port"
)

// SQS's limits for one batch call.
const (
	maxBatchEntries = 10
	maxBatchBytes   = 1 << 20
)

// A failure is an entry that failed inside a call that succeeded.
type failure = types.BatchResultErrorEntry

// A batchCall makes one request, in which entry i has the id entryID(i).
type batchCall[T any] func(ctx context.Context, queueURL string, entries []T) ([]failure, error)

func entryID(i int) *string { return aws.String(strconv.Itoa(i)) }

// runBatches makes the call for each chunk, until every entry has succeeded.
func runBatches[T any](ctx context.Context, q *queues, queue port.Queue, chunks [][]T, call batchCall[T]) error {
	url, err := q.resources.queueURL(queue)
	if err != nil {
		return err
	}
	err = inParallel(ctx, chunks, func(ctx context.Context, entries []T) error {
		for try := 0; ; try++ {
			failures, err := call(ctx, url, entries)
			if err != nil || len(failures) == 0 {
				return err
			}
			entries, err = toRetry(entries, failures, try)
			if err != nil {
				return err
			}
			if err := port.Backoff(ctx, q.clock, try); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("queue %s: %w", queue, err)
	}
	return nil
}

// toRetry returns the entries that failed, or an error if it is no use to try again.
func toRetry[T any](entries []T, failures []failure, try int) ([]T, error) {
	var again []T
	for _, f := range failures {
		i, err := strconv.Atoi(aws.ToString(f.Id))
		if err != nil || i < 0 || i >= len(entries) || f.SenderFault || try+1 >= partialTries {
			return nil, fmt.Errorf("batch entry %s failed: %s: %s",
				aws.ToString(f.Id), aws.ToString(f.Code), aws.ToString(f.Message))
		}
		again = append(again, entries[i])
	}
	return again, nil
}

func chunkMessages(messages []port.Message) [][]port.Message {
	var chunks [][]port.Message
	for len(messages) > 0 {
		count, size := 1, len(messages[0].Body)
		for count < min(len(messages), maxBatchEntries) && size+len(messages[count].Body) <= maxBatchBytes {
			size += len(messages[count].Body)
			count++
		}
		chunks = append(chunks, messages[:count])
		messages = messages[count:]
	}
	return chunks
}

func chunkReceived(messages []port.Received) [][]port.Received {
	return slices.Collect(slices.Chunk(messages, maxBatchEntries))
}
