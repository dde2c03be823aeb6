//go:build standins

package functions

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/localstack/standins"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

func TestTheSweepFinishesATenantsErasureAndNothingIsDispatchedAgain(t *testing.T) {
	d := deploy(t)
	api := d.function(t, "api")
	inAcme := func(method, path, body string, status int) string {
		t.Helper()
		return serve(t, api, in("acme", call(t, method, path, body)), status)
	}
	serve(t, api, call(t, http.MethodPut, "/v1/organizations/acme", "{}"), http.StatusOK)
	inAcme(http.MethodPost, "/v1/subscriptions", subscription(newReceiver(t).url), http.StatusCreated)
	const secret = "a password"
	erased := idOf(t, inAcme(http.MethodPost, "/v1/events", `{"type":"order.placed","data":"`+secret+`"}`, http.StatusCreated))

	bucket := standins.OpenFailureBucket(d.aws, d.failures)
	bucket.GiveUp(t, "batch", d.changes(t))
	bucketHasSecret := func() bool {
		image := standins.Payload[events.DynamoDBEvent](t, bucket.Objects(t)["batch"]).Records[0].Change.NewImage
		commit, err := eventlog.DecodeCommit(port.Item{Key: port.Key{Partition: image["p"].String()}, Value: image["d"].Binary()})
		check(t, err)
		event, err := commit.Event(&commit.Summaries[0])
		check(t, err)
		return strings.Contains(string(event.JSON), secret)
	}
	erasure := idOf(t, inAcme(http.MethodPost, "/v1/erasures", `{"eventIds":["`+erased+`"]}`, http.StatusAccepted))
	if !bucketHasSecret() {
		t.Fatal("a search of the bucket doesn't find the data, which is there")
	}

	// The erasure's half minute passes while the other tests run.
	t.Parallel()
	invoke[any](t, d.function(t, "sweep"), verbatim(t, "sweep-schedule.json"))
	if got := inAcme(http.MethodGet, "/v1/erasures/"+erasure, "", http.StatusOK); !strings.Contains(got, `"status":"done"`) || bucketHasSecret() {
		t.Errorf("after one sweep, the erasure is %s, and the bucket has the data: %t", got, bucketHasSecret())
	}

	next := idOf(t, inAcme(http.MethodPost, "/v1/events", `{"type":"order.placed"}`, http.StatusCreated))
	var changes events.DynamoDBEvent
	eventually(t, "the first commit, its rewrite and the next", func() bool {
		changes = d.changes(t)
		return len(changes.Records) >= 3
	})
	changes.Records = changes.Records[1:]
	if kind := changes.Records[0].EventName; kind != "MODIFY" {
		t.Fatalf("the rewrite is a record of the kind %s", kind)
	}
	dispatchAll(t, d.function(t, "dispatch"), changes)
	var queued []any
	for _, task := range tasksOf(t, d.firstAttempts(t)) {
		queued = append(queued, task["event"])
	}
	if !slices.Equal(queued, []any{next}) {
		t.Errorf("dispatch queued %q, want only %s", queued, next)
	}
}
