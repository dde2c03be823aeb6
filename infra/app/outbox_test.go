package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"

	"github.com/eventail-dev/eventail/infra/eventail"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

func TestTablesABusAndATopicFeedIngest(t *testing.T) {
	app := newApp(t, "")
	stack := awscdk.NewStack(app, new("Shop"), nil)
	service := must(eventail.New(stack, "Events", eventail.Props{Binaries: placeholders(t), WithoutStreams: true}))(t)
	table := func(id string, view awsdynamodb.StreamViewType) awsdynamodb.Table {
		return awsdynamodb.NewTable(stack, &id, &awsdynamodb.TableProps{
			PartitionKey: &awsdynamodb.Attribute{Name: new("pk"), Type: awsdynamodb.AttributeType_STRING}, Stream: view,
			PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
		})
	}
	orders, carts := table("Orders", awsdynamodb.StreamViewType_NEW_IMAGE), table("Carts", awsdynamodb.StreamViewType_NEW_AND_OLD_IMAGES)
	for _, c := range []struct {
		err  error
		want string
	}{
		{service.AttachOutbox("Orders", orders, "shop"), "<nil>"},
		{service.AttachOutbox("Again", orders, "shop"), "attached already"},
		{service.AttachOutbox("Orders", carts, "shop"), "attached already"},
		{service.AttachOutbox("Carts", carts, "a b"), "principal:"},
		{service.AttachOutbox("Plain", table("Plain", ""), "shop"), "no stream"},
		{service.AttachOutbox("Carts", carts, "acme/carts"), "<nil>"},
	} {
		if !strings.Contains(fmt.Sprint(c.err), c.want) {
			t.Errorf("got %v, want %s", c.err, c.want)
		}
	}
	awsevents.NewRule(stack, new("Rule"), &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{Source: &[]*string{new("shop")}},
	}).AddTarget(awseventstargets.NewSqsQueue(service.IngestQueue, nil))
	awssns.NewTopic(stack, new("Topic"), &awssns.TopicProps{EnforceSSL: new(true)}).
		AddSubscription(awssnssubscriptions.NewSqsSubscription(service.IngestQueue, nil))

	synthesized, findings := synthesize(t, app, stack)
	for _, finding := range findings {
		t.Error(finding)
	}
	checkAlarmsAreDocumented(t, synthesized)
	checkErasuresReachEveryBucket(t, synthesized)
	for _, c := range []struct {
		kind     string
		path     []any
		mentions []string
	}{
		{"Lambda::Function", []any{"Environment", "Variables", setting.Outboxes}, []string{"Ref:Orders", "=default/shop,", "Ref:Carts", "=acme/carts"}},
		{"Lambda::EventSourceMapping", []any{"EventSourceArn"}, []string{"[Orders", "[Carts", "[EventsIngestQueue"}},
		{"CloudWatch::Alarm", []any{"AlarmDescription"}, []string{"outbox Orders", "outbox Carts", "queue rejected"}},
		{"SQS::QueuePolicy", []any{"PolicyDocument"}, []string{"events.amazonaws.com", "sns.amazonaws.com"}},
	} {
		var all string
		for _, r := range synthesized.all(c.kind) {
			all += fmt.Sprintln(at(r.Properties, c.path...))
		}
		for _, mention := range c.mentions {
			if !strings.Contains(all, mention) {
				t.Errorf("no %s has %q at %v:\n%s", c.kind, mention, c.path, all)
			}
		}
	}
}
