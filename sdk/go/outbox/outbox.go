// Package outbox builds the item with which a producer publishes events in the
// same DynamoDB transaction as its own data. Eventail reads the table's stream,
// so the events are published once if the transaction commits, and otherwise not at all.
package outbox

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/event"
)

const (
	// Attribute is "eventail", the string attribute that holds an item's events.
	Attribute = event.OutboxAttribute
	// MaxBytes limits the JSON of one item's events. It leaves room for the keys in DynamoDB's 400 KiB.
	MaxBytes = 390 << 10
	// lifetime is as long as an idempotency key lasts, so an item is safe to send again until it expires.
	lifetime = 7 * 24 * time.Hour
)

// A Table is the producer's own, with string keys and a stream of new images. It may hold other items too.
type Table struct {
	Name string
	// PartitionKey and SortKey name the key's attributes. SortKey is empty if there is none.
	PartitionKey, SortKey string
	// TTL, unless empty, names the table's time-to-live attribute. Items then expire after 7 days.
	TTL string
}

// Put returns the step of a TransactWriteItems that publishes the events, in order.
func (t Table) Put(events ...eventail.Draft) (types.TransactWriteItem, error) {
	if t.Name == "" || t.PartitionKey == "" {
		return types.TransactWriteItem{}, errors.New("outbox: the table needs a Name and a PartitionKey")
	}
	value, err := Value(events...)
	if err != nil {
		return types.TransactWriteItem{}, err
	}
	key := &types.AttributeValueMemberS{Value: "outbox#" + rand.Text()}
	item := map[string]types.AttributeValue{t.PartitionKey: key, Attribute: value}
	if t.SortKey != "" {
		item[t.SortKey] = key
	}
	if t.TTL != "" {
		item[t.TTL] = &types.AttributeValueMemberN{Value: strconv.FormatInt(time.Now().Add(lifetime).Unix(), 10)}
	}
	return types.TransactWriteItem{Put: &types.Put{TableName: &t.Name, Item: item}}, nil
}

// Value returns the value of [Attribute], for an item with keys of your own. The
// item must be new, because changes are ignored. It refuses events that are not
// well formed, but can't know the principal's scope or the catalog.
//
// Each event may name its own Organization, if the outbox's principal has the
// permission organizations:act. An empty one is refused here.
//
// An event with no IdempotencyKey gets a random one, and now as its default
// OccurredAt. One with a key is left as it is, since its repeats must be identical.
func Value(events ...eventail.Draft) (types.AttributeValue, error) {
	events, now := append([]eventail.Draft{}, events...), time.Now()
	for i := range events {
		if draft := &events[i]; draft.IdempotencyKey == "" {
			draft.IdempotencyKey = rand.Text()
			if draft.OccurredAt.IsZero() {
				draft.OccurredAt = now
			}
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]any{"events": events}); err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	if body.Len() > MaxBytes {
		return nil, fmt.Errorf("outbox: the events take %d bytes, and one item holds %d", body.Len(), MaxBytes)
	}
	if _, err := event.ParseBatch(body.Bytes()); err != nil {
		return nil, fmt.Errorf("outbox: %w", err)
	}
	return &types.AttributeValueMemberS{Value: string(bytes.TrimSpace(body.Bytes()))}, nil
}
