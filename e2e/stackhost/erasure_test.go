//go:build stack

package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/eventail-dev/eventail/localstack/standins"
	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
)

// A leapingClock moves ahead by leap at each reading, so that work which is bounded in time gets little done.
type leapingClock struct {
	port.SystemClock
	ahead, leap atomic.Int64
}

func (c *leapingClock) Now() time.Time {
	return time.Now().Add(time.Duration(c.ahead.Add(c.leap.Load())))
}

// A stack is the functions, with nothing feeding them.
type stack struct {
	*deployment
	functions
	t     *testing.T
	clock *leapingClock
	// operator's calls are not recorded.
	operator *service.Service
	admin    *access.Caller
}

func newStack(t *testing.T) stack {
	standins.Config(t) // it refuses any endpoint that is not on loopback
	t.Setenv(setting.Outboxes, "orders=admin")
	key := access.NewSecret()
	s := stack{t: t, clock: new(leapingClock), deployment: must(deploy(t.Context(), standins.Prefix(), key))(t)}
	config := service.Config{Clock: s.clock, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))}
	s.functions = must(options{config: config}.start(t.Context(), s.deployment))(t)
	s.operator = service.New(awsbackend.New(s.aws, s.resources), config)
	s.admin = must(s.api.Directory.Authenticate(t.Context(), key))(t)
	return s
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// reject has each batch set aside, by way of a principal that doesn't exist.
func (s stack) reject(batches ...string) {
	var records []ingest.Record
	for i, batch := range batches {
		records = append(records, ingest.Record{Source: "queue", ID: fmt.Sprint(i), Body: batch})
	}
	for _, err := range s.operator.Ingest.Ingest(s.t.Context(), ingest.Principal{Org: access.DefaultOrg, Name: "nobody"}, records) {
		must(0, err)(s.t)
	}
}

func (s stack) commit(org string) port.Item {
	return must(awsbackend.New(s.aws, s.resources).Tables.Get(s.t.Context(), port.Key{Table: port.Log, Partition: org + "/1", Sort: port.Only}))(s.t)
}

// unpack returns a commit's events as text.
func (s stack) unpack(item port.Item) (text string) {
	commit := must(eventlog.DecodeCommit(item))(s.t)
	for i := range commit.Summaries {
		text += string(must(commit.Event(&commit.Summaries[i]))(s.t).JSON)
	}
	return text
}

func logBatch(commit port.Item) any {
	return events.DynamoDBEvent{Records: []events.DynamoDBEventRecord{{Change: events.DynamoDBStreamRecord{
		NewImage: map[string]events.DynamoDBAttributeValue{
			"p": events.NewStringAttribute(commit.Partition), "s": events.NewStringAttribute(commit.Sort), "d": events.NewBinaryAttribute(commit.Value),
		},
	}}}}
}

func outboxBatch(batch string) any {
	return events.DynamoDBEvent{Records: []events.DynamoDBEventRecord{{
		EventID: "1", EventSource: "aws:dynamodb", EventSourceArn: "arn:aws:dynamodb:us-east-1:111122223333:table/orders/stream/1",
		Change: events.DynamoDBStreamRecord{
			ApproximateCreationDateTime: events.SecondsEpochTime{Time: time.Now().Add(-time.Hour)},
			NewImage:                    map[string]events.DynamoDBAttributeValue{"eventail": events.NewStringAttribute(batch)},
		},
	}}}
}

// The sweep does every stage here, and rewrites and deletes in each place, so the conformance tests see all that its role needs.
func TestTheSweepErasesFromTheTablesTheQueueAndTheBuckets(t *testing.T) {
	s, ctx := newStack(t), t.Context()
	must(s.operator.Organizations.PutOrganization(ctx, s.admin, "acme", access.OrganizationChange{}, etag.Always))(t)
	const secret, kept = "a password", "an order"
	leavers := fmt.Sprintf(`{"events":[{"type":"a","executionId":"run","organization":"acme","data":%q}]}`, secret)
	mixed := fmt.Sprintf(`{"events":[{"type":"a","executionId":"run","namespace":"eu/1","data":%q},{"type":"b","data":%q}]}`, secret, kept)
	logs, outboxes := standins.OpenFailureBucket(s.aws, os.Getenv(setting.DispatchFailures)), standins.OpenFailureBucket(s.aws, os.Getenv(setting.OutboxFailures))
	for org, batch := range map[string]string{"acme": leavers, "default": mixed} {
		must(s.operator.Events.Publish(ctx, s.admin, "", must(event.ParseBatch([]byte(batch)))(t)...))(t)
		logs.GiveUp(t, org, logBatch(s.commit(org)))
		outboxes.GiveUp(t, org, outboxBatch(batch))
	}
	s.reject(leavers, mixed)
	places := func() map[string]string {
		found := map[string]string{
			"the log":              s.unpack(s.commit("default")),
			"the outbox batches":   fmt.Sprint(outboxes.Objects(t)),
			"the log's batches":    "",
			"the rejected records": "",
		}
		for _, rejection := range must(s.operator.Ingest.Rejections(ctx, 10))(t) {
			found["the rejected records"] += rejection.Body
		}
		for _, object := range logs.Objects(t) {
			image := standins.Payload[events.DynamoDBEvent](t, object).Records[0].Change.NewImage
			found["the log's batches"] += s.unpack(port.Item{Key: port.Key{Partition: image["p"].String()}, Value: image["d"].Binary()})
		}
		return found
	}
	want := func(secrets bool) {
		t.Helper()
		for place, text := range places() {
			if strings.Contains(text, secret) != secrets || !strings.Contains(text, kept) {
				t.Fatalf("want in %s the other event, and the secret: %t; got %q", place, secrets, text)
			}
		}
	}
	want(true)

	// The requests run out of time before they have done anything.
	api := service.Around(s.api.Core)
	s.clock.leap.Store(int64(11 * time.Second))
	byPrefix := must(api.Erasures.Erase(ctx, s.admin, erasure.Request{NamespacePrefix: new("eu/")}, ""))(t)
	if _, err := api.Erasures.DeleteOrganization(ctx, s.admin, "acme", etag.Always); !problem.Is(err, problem.CodeUnavailable) {
		t.Fatalf("got %v, want the closing left to the sweep", err)
	}
	s.clock.leap.Store(0)
	want(true)

	s.eraseAll()
	want(false)
	if job := must(api.Erasures.Get(ctx, s.admin, byPrefix.ID))(t); !job.IsDone() || job.Events != 1 || len(logs.Objects(t)) != 1 {
		t.Errorf("got %+v and the objects %q, want it done with one event, and one object", job, logs.Objects(t))
	}
	must(api.Organizations.PutOrganization(ctx, s.admin, "acme", access.OrganizationChange{}, etag.Always))(t)
}

// eraseAll takes the sweep's steps, and skips each wait of up to an hour.
func (s stack) eraseAll() {
	eraser := service.Around(s.sweep.Core).Erasures
	for {
		next := must(eraser.Step(s.t.Context()))(s.t)
		wait := next.Sub(s.clock.Now())
		if next.IsZero() || wait > time.Hour {
			return
		}
		s.clock.ahead.Add(int64(max(wait, 0)))
	}
}

func TestSQSIsCleanedInSeveralSteps(t *testing.T) {
	s := newStack(t)
	var batches []string
	for i := range 35 {
		batches = append(batches, fmt.Sprintf(`{"type":"a","namespace":"%d/%d"}`, i%5, i))
	}
	s.reject(batches...)
	seen := map[string]int{}
	target := erasure.Target{Org: access.DefaultOrg, RequestedAt: time.Now(), Covers: func(meta *event.Meta) bool {
		seen[meta.Namespace]++
		s.clock.ahead.Add(int64(time.Second / 2)) // so a step has time for one batch
		return strings.HasPrefix(meta.Namespace, "4/")
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	clean, steps := service.Around(s.sweep.Core).Ingest.CleanRejected, 0
	for from := ""; steps == 0 || from != ""; steps++ {
		from = must(clean(ctx, target, from))(t)
	}
	if len(seen) != len(batches) || slices.Max(slices.Collect(maps.Values(seen))) != 1 || steps < 4 {
		t.Errorf("in %d steps it looked at %v, want each record once in four or more", steps, seen)
	}
	// The others are still hidden, so they can only be counted.
	counts := must(sqs.NewFromConfig(s.aws).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: new(s.resources.Queues[port.Rejected]), AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	}))(t).Attributes
	left := must(strconv.Atoi(counts["ApproximateNumberOfMessages"]))(t) + must(strconv.Atoi(counts["ApproximateNumberOfMessagesNotVisible"]))(t)
	if left != 28 {
		t.Errorf("%d records are left, want the 28 outside the prefix", left)
	}
}
