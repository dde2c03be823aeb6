package outbox_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/sdk/go/outbox"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
)

var table = outbox.Table{Name: "orders", PartitionKey: "pk", SortKey: "sk", TTL: "expires"}

func TestAnItemHoldsItsEventsAsIngestReadsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const data = `{"b":1.10,"a":"<&>"}`
		events := []eventail.Draft{{Type: "a", Data: json.RawMessage(data)}, {Type: "b", IdempotencyKey: "mine", Organization: new("acme")}}
		seen := map[string]bool{}
		for range 2 {
			step, err := table.Put(events...)
			if err != nil {
				t.Fatal(err)
			}
			text := func(name string) string { return step.Put.Item[name].(*types.AttributeValueMemberS).Value }
			drafts, err := event.ParseBatch([]byte(text(ingestedge.Attribute)))
			if err != nil || len(drafts) != 2 || string(drafts[0].Data) != data || !drafts[0].OccurredAt.Equal(time.Now()) ||
				drafts[1].IdempotencyKey != "mine" || drafts[1].OccurredAt != nil || drafts[0].Organization != "" || drafts[1].Organization != "acme" {
				t.Fatalf("got %s and %v", text(ingestedge.Attribute), err)
			}
			expires := step.Put.Item["expires"].(*types.AttributeValueMemberN).Value
			if *step.Put.TableName != "orders" || text("sk") == "" || expires != strconv.FormatInt(time.Now().Unix()+7*86400, 10) {
				t.Errorf("got the item %v, which expires at %s", step.Put.Item, expires)
			}
			seen[text("pk")], seen[drafts[0].IdempotencyKey] = true, true
		}
		if len(seen) != 4 {
			t.Errorf("two items share a key: %v", seen)
		}
	})
}

func TestWhatCouldNotBePublishedIsRefusedBeforeTheTransaction(t *testing.T) {
	large := eventail.Draft{Type: "a", Data: strings.Repeat("x", 200<<10)}
	for want, events := range map[string][]eventail.Draft{
		"at least one event":      nil,
		"events[1]: type":         {{Type: "a"}, {Type: "a b"}},
		"events[0]: organization": {{Type: "a", Organization: new("")}},
		"unsupported type":        {{Type: "a", Data: func() {}}},
		"one item holds":          {large, large},
	} {
		if _, err := table.Put(events...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := (outbox.Table{Name: "orders"}).Put(large); err == nil || !strings.Contains(err.Error(), "PartitionKey") {
		t.Errorf("a table without a key gave %v", err)
	}
}
