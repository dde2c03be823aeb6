package lambdaedge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

var errHandler = errors.New("the handler failed")

// invoke passes a sample to a handler as Lambda's runtime does, and returns the JSON answer.
func invoke(t *testing.T, handler any, sample string) (string, error) {
	t.Helper()
	payload, err := os.ReadFile("../../events/lambda/" + sample)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := lambda.NewHandler(handler).Invoke(t.Context(), payload)
	return strings.TrimSpace(string(answer)), err
}

func TestChanges(t *testing.T) {
	key := func(partition string) port.Key {
		return port.Key{Table: port.Log, Partition: partition, Sort: port.Only}
	}
	wantItems := []port.Item{
		{Key: key("default/1"), Version: 11847830291361329449, Expires: time.Unix(1800916725, 0)}, // beyond an int64
		{Key: key("default/2"), Version: 149728486581635939, Expires: time.Unix(1800916725, 0)},
	}
	for faulty, want := range map[string]string{
		"":          `{"batchItemFailures":[]}`,
		"default/1": "", // The invocation fails, so that Lambda halves the batch.
		"default/2": `{"batchItemFailures":[{"itemIdentifier":"100000000000000000004"}]}`,
	} {
		var items []port.Item
		got, err := invoke(t, Changes(func(_ context.Context, batch []port.Item) error {
			if items == nil {
				items = batch
			}
			if slices.ContainsFunc(batch, func(item port.Item) bool { return item.Partition == faulty }) {
				return errHandler
			}
			return nil
		}), "log-stream.json")
		if got != want || (err != nil) != (want == "") {
			t.Errorf("with %q at fault: got %s, %v, want %s", faulty, got, err, want)
		}
		if diff := cmp.Diff(wantItems, items, cmpopts.IgnoreFields(port.Item{}, "Value")); diff != "" {
			t.Fatal(diff)
		}
		for i, wantType := range []string{"order.placed", "order.shipped"} {
			if commit, err := eventlog.DecodeCommit(items[i]); err != nil || commit.Summaries[0].Type != wantType {
				t.Errorf("got the commit %+v, %v, want one of %s", commit, err, wantType)
			}
		}
	}
}

func TestChangesLeavesOutARewrite(t *testing.T) {
	modified := func(partition, more string) string {
		return `{"eventName":"MODIFY","dynamodb":{"NewImage":{"p":{"S":"` + partition + `"},"s":{"S":"-"},"v":{"N":"1"}` + more + `}}}`
	}
	var passed []string
	handler := lambda.NewHandler(Changes(func(_ context.Context, items []port.Item) error {
		for _, item := range items {
			passed = append(passed, item.Partition)
		}
		return nil
	}))
	batch := `{"Records":[` + modified("rewritten", `,"q":{"N":"1"}`) + "," + modified("replaced", "") + `]}`
	if _, err := handler.Invoke(t.Context(), []byte(batch)); err != nil || !slices.Equal(passed, []string{"replaced"}) {
		t.Errorf("passed %q, %v, want only the item that was replaced", passed, err)
	}
}

func TestMessages(t *testing.T) {
	const group = "sub_06637c25f38168zvipuwohka"
	body := func(id, eventType string) string {
		return fmt.Sprintf(`{"v":1,"org":"default","subscription":%q,"tasks":[{"event":%q,"type":%q}]}`, group, id, eventType)
	}
	wantMessages := []port.Received{
		{Body: body("evt_000000010000crvw4qt7bjrjvxpp9xrq3f7esg9z", "order.placed"), Group: group, Receipt: "receipt-1"},
		{Body: body("evt_000000020000crvw4qtqr2gfqrytxjn3bhp8enzh", "order.shipped"), Group: group, Receipt: "receipt-2"},
	}
	for _, test := range []struct {
		outcomes []error
		want     string // Empty if the whole invocation must fail.
	}{
		{[]error{nil, nil}, `{"batchItemFailures":[]}`},
		{[]error{nil, errHandler}, `{"batchItemFailures":[{"itemIdentifier":"00000000-0000-4000-8000-000000000002"}]}`},
		{[]error{nil}, ""},
	} {
		var messages []port.Received
		got, err := invoke(t, Messages(func(_ context.Context, batch []port.Received) []error {
			messages = batch
			return test.outcomes
		}), "queue-batch.json")
		if got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("after %v: got %s, %v, want %s", test.outcomes, got, err, test.want)
		}
		if diff := cmp.Diff(wantMessages, messages); diff != "" {
			t.Error(diff)
		}
	}
}
