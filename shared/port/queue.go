package port

import (
	"context"
	"time"
)

// A Queue names one of the queues.
type Queue string

// The queues.
const (
	// FirstAttempts is kept apart from Retries, so that a backlog of failures
	// does not delay new events.
	FirstAttempts Queue = "first-attempts"
	Retries       Queue = "retries"
	// Exhausted is the dead-letter queue for deliveries that ran out of retries.
	Exhausted Queue = "exhausted"
	// Poisoned is the dead-letter queue for messages that could not be handled.
	Poisoned Queue = "poisoned"
	// Rejected is the dead-letter queue for records that ingest could not publish.
	Rejected Queue = "rejected"
)

var (
	// WorkQueues are the queues that are consumed. A message that was received
	// from one MaxReceives times without an Ack moves to Poisoned.
	WorkQueues = []Queue{FirstAttempts, Retries}
	// DeadLetterQueues keep their messages for an operator, for QueueRetention.
	DeadLetterQueues = []Queue{Exhausted, Poisoned, Rejected}
)

// A Message is something to send to a queue.
type Message struct {
	// Body is non-empty UTF-8 without control characters, U+FFFE or U+FFFF.
	Body string
	// Group names the tenant that the queue is fair to: 1 to 128 printable
	// ASCII characters other than the space. It implies no order.
	Group string
	// Subgroup, unless empty, is spelled like Group, and names the part of the tenant that the
	// message is for. The embedded queue is fair among those too. SQS has only one level, and drops it.
	Subgroup string
	// Delay is the least time before the message can be received.
	Delay time.Duration
}

// A Received is a message that is hidden from other receivers until it is
// acknowledged or released, or its receiver is taken for dead.
type Received struct {
	Body  string
	Group string
	// Receipt identifies this receipt of the message to Ack and Release.
	Receipt string
}

// Queues delivers each message at least once, in no promised order.
type Queues interface {
	// Send stores any number of messages durably. After an error, any of them
	// may have been stored.
	Send(ctx context.Context, queue Queue, messages ...Message) error
	// Receive returns up to MaxReceiveBatch messages as soon as there are any,
	// or none after about wait, which is at most MaxReceiveWait.
	Receive(ctx context.Context, queue Queue, wait time.Duration) ([]Received, error)
	// Ack deletes any number of messages.
	Ack(ctx context.Context, queue Queue, messages ...Received) error
	// Release lets any number of messages be received again after delay.
	Release(ctx context.Context, queue Queue, delay time.Duration, messages ...Received) error
}
