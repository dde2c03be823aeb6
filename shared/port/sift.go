package port

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// quietTime without a message counts as the end of a queue. A long poll asks all of SQS's servers.
	quietTime = time.Second
	// maxHeld bounds the messages that are kept hidden while a queue is gone through.
	maxHeld = 10_000
)

// A Visitor looks at a batch of messages. It returns those that stay in the queue, and whether to go on.
type Visitor = func([]Received) (keep []Received, more bool, _ error)

// Sift shows visit each message of a dead-letter queue once. A queue can be read
// only by receiving, so what visit keeps is held until the end, and then released.
func Sift(ctx context.Context, queues Queues, queue Queue, visit Visitor) error {
	return sift(ctx, queues, queue, quietTime, visit)
}

// Skim is Sift for background work. It doesn't wait for more messages while it holds any, so it
// may miss some. In return it releases them quickly: a concurrent Sift takes quietTime
// without a message for the end of the queue, and would miss any that were held for that long.
func Skim(ctx context.Context, queues Queues, queue Queue, visit Visitor) error {
	return sift(ctx, queues, queue, 0, visit)
}

func sift(ctx context.Context, queues Queues, queue Queue, waitWhileHolding time.Duration, visit Visitor) (err error) {
	var held []Received
	defer func() {
		if len(held) > 0 {
			err = errors.Join(err, queues.Release(context.WithoutCancel(ctx), queue, 0, held...))
		}
	}()
	for more := true; more && err == nil; {
		if len(held) >= maxHeld {
			return fmt.Errorf("stopped after passing over %d messages, and more may follow them", len(held))
		}
		wait := quietTime
		if len(held) > 0 {
			wait = waitWhileHolding
		}
		var batch []Received
		batch, err = queues.Receive(ctx, queue, wait)
		if len(batch) == 0 {
			break
		}
		batch, more, err = visit(batch)
		held = append(held, batch...)
	}
	return err
}
