package port

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// DynamoDB's limits.
const (
	MaxPartitionBytes   = 2048
	MaxSortBytes        = 1024
	MaxItemBytes        = 400 << 10
	MaxTransactionItems = 100
	MaxTransactionBytes = 4 << 20
	MaxPageBytes        = 1 << 20

	// itemOverhead covers the attributes' names, the version and the expiry.
	itemOverhead = 64
)

// SQS's limits, and how Eventail's queues are set up.
const (
	MaxMessageBytes = 1 << 20
	MaxGroupBytes   = 128
	MaxDelay        = 15 * time.Minute
	MaxReceiveBatch = 10
	MaxReceiveWait  = 20 * time.Second
	MaxReceives     = 10
	QueueRetention  = 14 * 24 * time.Hour
)

// Size is at least the number of bytes that DynamoDB counts for the item.
func (item Item) Size() int {
	return len(item.Partition) + len(item.Sort) + len(item.Value) + itemOverhead
}

// CheckKey returns ErrLimit for a key that DynamoDB would refuse.
func CheckKey(key Key) error {
	if !isText(key.Partition, MaxPartitionBytes) || !isText(key.Sort, MaxSortBytes) {
		return fmt.Errorf("%w: a key of table %s is empty, too long or not UTF-8", ErrLimit, key.Table)
	}
	return nil
}

// CheckWrites returns ErrLimit for a transaction that DynamoDB would refuse.
func CheckWrites(writes []Write) error {
	if len(writes) == 0 || len(writes) > MaxTransactionItems {
		return fmt.Errorf("%w: a transaction of %d items", ErrLimit, len(writes))
	}
	total := 0
	for i, write := range writes {
		if err := CheckKey(write.Key); err != nil {
			return err
		}
		if write.Size() > MaxItemBytes {
			return fmt.Errorf("%w: an item of %d bytes", ErrLimit, write.Size())
		}
		for _, earlier := range writes[:i] {
			if earlier.Key == write.Key {
				return fmt.Errorf("%w: a transaction names an item twice", ErrLimit)
			}
		}
		total += write.Size()
	}
	if total > MaxTransactionBytes {
		return fmt.Errorf("%w: a transaction of %d bytes", ErrLimit, total)
	}
	return nil
}

// CheckMessages returns ErrLimit if SQS would refuse any of the messages.
func CheckMessages(messages []Message) error {
	for _, message := range messages {
		switch {
		case !isText(message.Body, MaxMessageBytes) || strings.ContainsFunc(message.Body, refusedInBody):
			return fmt.Errorf("%w: a message is empty, too long or holds a refused character", ErrLimit)
		case !isText(message.Group, MaxGroupBytes) || strings.ContainsFunc(message.Group, refusedInGroup):
			return fmt.Errorf("%w: message group %q", ErrLimit, message.Group)
		case len(message.Subgroup) > MaxGroupBytes || strings.ContainsFunc(message.Subgroup, refusedInGroup):
			return fmt.Errorf("%w: message subgroup %q", ErrLimit, message.Subgroup)
		case message.Delay < 0 || message.Delay > MaxDelay:
			return fmt.Errorf("%w: a delay of %s", ErrLimit, message.Delay)
		}
	}
	return nil
}

func isText(s string, maxBytes int) bool {
	return s != "" && len(s) <= maxBytes && utf8.ValidString(s)
}

func refusedInBody(r rune) bool  { return r < ' ' || r == 0xFFFE || r == 0xFFFF }
func refusedInGroup(r rune) bool { return r <= ' ' || r > '~' }
