//go:build standins

package failures_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/localstack/standins"
	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/deployed/failures"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/lambdaedge"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

var outboxes = ingest.Sources{"orders": {Org: access.DefaultOrg, Name: "admin"}}

// A fixture is the service in memory, with a bucket on moto.
type fixture struct {
	*servicetest.Fixture
	t      *testing.T
	stored standins.FailureBucket
	bucket failures.Bucket
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	config := standins.Config(t)
	name := servicetest.Must(standins.Bucket(t.Context(), config, standins.Prefix(), setting.DispatchFailures))(t)
	f := fixture{Fixture: servicetest.New(t, service.Config{}), t: t, stored: standins.OpenFailureBucket(config, name)}
	f.bucket = failures.Bucket{Client: f.stored.Client, Name: name, Clock: f.Clock}
	for _, id := range []string{"acme", "acme2"} {
		servicetest.Must(f.Directory.PutOrganization(t.Context(), f.Admin, id, access.OrganizationChange{}, etag.Always))(t)
	}
	return f
}

// work lets some time pass, and then runs the erasures that are due, with that cleaner.
func (f fixture) work(after time.Duration, cleaner erasure.Cleaner) {
	f.t.Helper()
	f.Clock.Advance(after)
	f.Core.Cleaners = []erasure.Cleaner{cleaner}
	servicetest.Check(f.t, service.Around(f.Core).Erasures.Work(f.t.Context(), f.Clock.Now().Add(time.Hour)))
}

func (f fixture) erase(request erasure.Request) {
	servicetest.Must(f.Erasures.Erase(f.t.Context(), f.Admin, request, ""))(f.t)
}

func (f fixture) deleteAcme() {
	servicetest.Must(f.Erasures.DeleteOrganization(f.t.Context(), f.Admin, "acme", etag.Always))(f.t)
}

// commit publishes a batch, and returns its events and its record in the log's stream.
func (f fixture) commit(batch string) ([]event.Event, events.DynamoDBEventRecord) {
	drafts := servicetest.Must(event.ParseBatch([]byte(`{"events":[` + batch + `]}`)))(f.t)
	recorded := servicetest.Must(f.Events.Publish(f.t.Context(), f.Admin, "", drafts...))(f.t)
	item := f.Tables.TakeCommits()[0]
	return recorded, events.DynamoDBEventRecord{EventName: "INSERT", Change: events.DynamoDBStreamRecord{
		NewImage: map[string]events.DynamoDBAttributeValue{
			"p": events.NewStringAttribute(item.Partition), "s": events.NewStringAttribute(item.Sort),
			"v": events.NewNumberAttribute("1"), "d": events.NewBinaryAttribute(item.Value),
		},
	}}
}

func batchOf[Record any](records ...Record) any { return map[string]any{"Records": records} }

// wantLogBatches passes each object to dispatch's edge, and checks the data of the events that come out.
func (f fixture) wantLogBatches(want map[string]string) {
	f.t.Helper()
	got := map[string]string{}
	for key, object := range f.stored.Objects(f.t) {
		replay := lambdaedge.Changes(func(_ context.Context, items []port.Item) error {
			for _, item := range items {
				commit := servicetest.Must(eventlog.DecodeCommit(item))(f.t)
				for i := range commit.Summaries {
					var e struct{ Data any }
					servicetest.Check(f.t, json.Unmarshal(servicetest.Must(commit.Event(&commit.Summaries[i]))(f.t).JSON, &e))
					got[key] += fmt.Sprint(e.Data, ";")
				}
			}
			return nil
		})
		got[key] = ""
		servicetest.Must(replay(f.t.Context(), standins.Payload[events.DynamoDBEvent](f.t, object)))(f.t)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("the batches' data (-want +got):\n%s", diff)
	}
}

func TestAFailedLogBatchKeepsOnlyTheOtherEvents(t *testing.T) {
	f := newFixture(t)
	recorded, mixed := f.commit(`{"type":"a","data":"secret"},{"type":"a","data":"kept"}`)
	_, other := f.commit(`{"type":"a","data":"other"}`)
	_, leavers := f.commit(`{"type":"a","data":"leaver","organization":"acme"}`)
	_, neighbours := f.commit(`{"type":"a","data":"neighbour","organization":"acme2"}`)
	f.stored.GiveUp(t, "all", batchOf(mixed, other, leavers, neighbours))
	f.stored.GiveUp(t, "leaver", batchOf(leavers))
	f.stored.GiveUp(t, "others", batchOf(other, neighbours))
	untouched := f.stored.Objects(t)["others"]

	f.erase(erasure.Request{EventIDs: []string{recorded[0].ID}})
	f.deleteAcme()
	cleaner := f.bucket.OfLog(f.Tables)
	f.work(time.Minute, cleaner)
	want := map[string]string{"all": "<nil>;kept;other;neighbour;", "others": "other;neighbour;"}
	f.wantLogBatches(want)
	if now := f.stored.Objects(t); now["others"] != untouched || !strings.Contains(now["all"], "RetryAttemptsExhausted") {
		t.Errorf("an object without erased events was rewritten, or one lost Lambda's own fields: %q", now)
	}

	// The stream still has the old records, so Lambda can give up on them for a day more.
	f.stored.GiveUp(t, "late", batchOf(mixed, leavers))
	f.work(25*time.Hour, cleaner)
	want["late"] = "<nil>;kept;"
	f.wantLogBatches(want)
}

func TestAnExpiredCommitLeavesAFailedLogBatch(t *testing.T) {
	f := newFixture(t)
	_, expired := f.commit(`{"type":"a","data":"secret"}`)
	f.stored.GiveUp(t, "old", batchOf(expired))
	key := port.Key{Table: port.Log, Partition: expired.Change.NewImage["p"].String(), Sort: port.Only}
	servicetest.Check(t, f.Tables.Write(t.Context(), port.Delete(key)))
	servicetest.Must(f.bucket.OfLog(f.Tables).Clean(t.Context(), erasure.Target{Org: access.DefaultOrg}, ""))(t)
	f.wantLogBatches(map[string]string{})
}

// item is a producer's item in the stream of a table.
func item(table, id string, written time.Time, image string) json.RawMessage {
	return json.RawMessage(fmt.Sprintf(`{"eventID":%q,"eventName":"INSERT","eventSource":"aws:dynamodb",`+
		`"eventSourceARN":"arn:aws:dynamodb:us-east-1:111122223333:table/%s/stream/1",`+
		`"dynamodb":{"ApproximateCreationDateTime":%d,"SequenceNumber":"1","NewImage":{%s}}}`, id, table, written.Unix(), image))
}

func outboxItem(table, id string, written time.Time, batch string) json.RawMessage {
	return item(table, id, written, fmt.Sprintf(`"eventail":{"S":%q}`, `{"events":[`+batch+`]}`))
}

func (f fixture) ingest(batch ingestedge.Event) {
	handler := ingestedge.Handler{Ingest: f.Ingest.Ingest, Outboxes: outboxes, Logger: f.Logger}
	if response := servicetest.Must(handler.Handle(f.t.Context(), batch))(f.t); len(response.Failures) > 0 {
		f.t.Fatalf("ingest failed for %v", response.Failures)
	}
}

func TestAFailedOutboxBatchKeepsOnlyTheOtherEvents(t *testing.T) {
	f := newFixture(t)
	before := f.Clock.Now().Add(-time.Hour)
	f.stored.GiveUp(t, "published", batchOf(outboxItem("orders", "1", before, `{"type":"named","data":"secret"},{"type":"beside"}`)))
	f.ingest(standins.Payload[ingestedge.Event](t, f.stored.Objects(t)["published"]))
	published := servicetest.Must(eventlog.DecodeCommit(f.Tables.TakeCommits()[0]))(t)
	f.stored.GiveUp(t, "unpublished", batchOf(
		item("orders", "2", before, `"total":{"N":"12.50"}`),
		outboxItem("orders", "3", before, `{"type":"covered","namespace":"eu/1","data":"secret"},{"type":"elsewhere","namespace":"us/1"}`),
		outboxItem("orders", "4", before, `{"type":"leaver","organization":"acme","data":"secret"}`),
		outboxItem("orders", "5", before, `{"type":"neighbour","organization":"acme2","namespace":"eu/1"}`),
		outboxItem("orders", "6", f.Clock.Now().Add(time.Hour), `{"type":"later","namespace":"eu/1"}`),
	))
	f.stored.GiveUp(t, "detached", batchOf(outboxItem("carts", "7", before, `{"type":"leaver","organization":"acme","data":"secret"}`)))

	f.erase(erasure.Request{EventIDs: []string{servicetest.Must(published.Event(&published.Summaries[0]))(t).ID}})
	f.erase(erasure.Request{NamespacePrefix: new("eu/")})
	f.deleteAcme()
	f.work(time.Minute, f.bucket.OfOutboxes(outboxes, f.Ingest.Redact))

	objects := f.stored.Objects(t)
	if all := fmt.Sprint(objects); len(objects) != 2 || strings.Contains(all, "secret") || !strings.Contains(all, "12.50") {
		t.Fatalf("want two objects, with the producer's own item and no secret, got %s", all)
	}
	for _, object := range objects {
		f.ingest(standins.Payload[ingestedge.Event](t, object))
	}
	var types []string
	for _, item := range f.Tables.TakeCommits() {
		for _, summary := range servicetest.Must(eventlog.DecodeCommit(item))(t).Summaries {
			types = append(types, summary.Type)
		}
	}
	slices.Sort(types)
	if want := []string{"elsewhere", "later", "neighbour"}; !slices.Equal(types, want) {
		t.Errorf("replaying the objects recorded %q, want %q", types, want)
	}
}

// A tickingClock moves on by the same time at each reading.
type tickingClock struct {
	port.Clock
	now  time.Time
	tick time.Duration
}

func (c *tickingClock) Now() time.Time {
	c.now = c.now.Add(c.tick)
	return c.now
}

func TestABucketIsCleanedInStepsThatMayBeRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		objects int
		tick    time.Duration
		marks   []string
	}{
		"a page at a time":       {102, 0, []string{"099", ""}},
		"as far as time permits": {5, 1500 * time.Millisecond, []string{"001", "003", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.bucket.Clock = &tickingClock{tick: c.tick}
			_, leavers := f.commit(`{"type":"a","data":"secret","organization":"acme"}`)
			_, other := f.commit(`{"type":"a","data":"kept"}`)
			want := map[string]string{}
			for i := range c.objects {
				key := fmt.Sprintf("%03d", i)
				f.stored.GiveUp(t, key, batchOf(leavers, other))
				want[key] = "kept;"
			}
			clean, from := f.bucket.OfLog(f.Tables).Clean, ""
			for _, mark := range c.marks {
				for range 2 {
					if next, err := clean(t.Context(), erasure.Target{Org: "acme", Whole: true}, from); next != mark || err != nil {
						t.Fatalf("the step from %q reached %q with the error %v, want %q", from, next, err, mark)
					}
				}
				from = mark
			}
			f.wantLogBatches(want)
		})
	}
}

func TestAnObjectThatCannotBeReadFailsTheErasure(t *testing.T) {
	f := newFixture(t)
	f.stored.Put(t, "folder/", nil)
	clean := f.bucket.OfLog(f.Tables).Clean
	servicetest.Must(clean(t.Context(), erasure.Target{Org: "acme"}, ""))(t)
	for _, content := range []string{
		"secret", `{"Records":[{"secret":1}]}`, `{"requestContext":{},"payload":"secret"}`, `{"requestContext":{},"payload":"{\"secret\":1}"}`,
	} {
		f.stored.Put(t, "notes", []byte(content))
		_, err := clean(t.Context(), erasure.Target{Org: "acme"}, "")
		if text := fmt.Sprint(err); !strings.Contains(text, f.bucket.Name+"/notes") || strings.Contains(text, "secret") {
			t.Errorf("for %s got %v, want an error that names the object and doesn't quote it", content, err)
		}
	}
}

func TestARewriteDoesNotUndoAnothersChange(t *testing.T) {
	for name, change := range map[string]func(fixture){
		"a rewrite": func(f fixture) { f.stored.Put(f.t, "batch", []byte("newer")) },
		"a deletion": func(f fixture) {
			servicetest.Must(f.stored.Client.DeleteObject(f.t.Context(), &s3.DeleteObjectInput{Bucket: &f.bucket.Name, Key: new("batch")}))(f.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.stored.GiveUp(t, "batch", batchOf(outboxItem("orders", "1", time.Now(), `{"type":"a"}`)))
			var changed map[string]string
			cleaner := f.bucket.OfOutboxes(outboxes, func(context.Context, erasure.Target, ingest.Principal, ingest.Record, time.Time) (string, bool, error) {
				change(f)
				changed = f.stored.Objects(t)
				return `{"type":"b"}`, true, nil
			})
			_, err := cleaner.Clean(t.Context(), erasure.Target{}, "")
			if now := f.stored.Objects(t); err == nil || !maps.Equal(now, changed) {
				t.Errorf("got the error %v and left %q, want an error and %q", err, now, changed)
			}
		})
	}
}
