package eventail

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	cloudwatch "github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/port"
)

// The metrics that are made from log lines.
const (
	loggedErrors   = "LoggedErrors"
	failedAttempts = "FailedAttempts"
	overdueSeconds = "OverdueSeconds"
	openStreams    = "OpenStreams"
	ingestErrors   = "IngestErrors"
	erasureErrors  = "ErasureErrors"
)

const errorLines = `{ $.level = "ERROR" }`

// tooLate is how long work may wait before someone is told.
const tooLate = 5 * time.Minute

func (m *monitors) countErrors(logs awslogs.LogGroup) {
	m.extract(logs, loggedErrors, errorLines, "1")
}

func (m *monitors) watchLambda(name string, function awslambda.Function) {
	m.graph("Invocations", function.MetricInvocations(eachMinute("Sum", name)))
	m.graph("Failed invocations", function.MetricErrors(eachMinute("Sum", name)))
	m.throttles[strings.ToLower(name)] = m.graph("Throttled invocations", function.MetricThrottles(eachMinute("Sum", name)))
}

// watchThrottles comes after every Lambda. They share the account's quota, so they share an alarm.
func (m *monitors) watchThrottles() {
	m.alarm(alarm{
		name: "LambdaThrottles", meaning: "Lambda is refusing invocations, so requests fail or work is late.",
		metric: cloudwatch.NewMathExpression(&cloudwatch.MathExpressionProps{
			// In arithmetic, a function without data counts as zero.
			Expression:   new(strings.Join(slices.Sorted(maps.Keys(m.throttles)), " + ")),
			UsingMetrics: &m.throttles,
			Period:       duration(time.Minute),
		}),
		atLeast: 1, minutes: 1, outOf: 5,
	})
}

func (m *monitors) watchQueue(declared layout.Queue, queue awssqs.Queue) {
	name := idOf(declared.Name)
	depth := queue.MetricApproximateNumberOfMessagesVisible(eachMinute("Maximum", name))
	if declared.RedriveTo == "" {
		m.alarm(alarm{
			name: name + "Depth", meaning: "The dead-letter queue " + string(declared.Name) + " holds messages.",
			metric: m.graph("Dead letters", depth), atLeast: 1, minutes: 1,
		})
		return
	}
	m.graph("Waiting messages", depth)
	// A message that is tried again has first been hidden, and a retry has been delayed too.
	limit := declared.Visibility + tooLate
	if declared.Name == port.Retries {
		limit += port.MaxDelay
	}
	age := queue.MetricApproximateAgeOfOldestMessage(eachMinute("Maximum", name))
	m.alarm(alarm{
		name: name + "Age", meaning: "Webhooks are waiting too long in the queue " + string(declared.Name) + ".",
		metric: m.graph("Oldest message, seconds", age), atLeast: limit.Seconds(), minutes: 3,
	})
}

func (m *monitors) watchChanges(dispatch awslambda.Function, mapping awslambda.EventSourceMapping) {
	age := dispatch.Metric(new("IteratorAge"), eachMinute("Maximum", "Dispatch"))
	m.alarm(alarm{
		name: "IteratorAge", meaning: "Dispatch is behind the log, so webhooks are late.",
		metric: m.graph("Dispatch lag, milliseconds", age), atLeast: float64(tooLate.Milliseconds()), minutes: 2, outOf: 5,
	})
	m.alarm(alarm{
		name: "DispatchGaveUp", meaning: "Some commits were set aside, and their webhooks have not been sent.",
		metric: m.graph("Commits set aside", givenUp(mapping)), atLeast: 1, minutes: 1, outOf: 15,
	})
}

// givenUp counts the records that a stream's mapping has put into its bucket.
func givenUp(mapping awslambda.EventSourceMapping) cloudwatch.Metric {
	return cloudwatch.NewMetric(&cloudwatch.MetricProps{
		Namespace: new("AWS/Lambda"), MetricName: new("OnFailureDestinationDeliveredEventCount"),
		DimensionsMap: &map[string]*string{"EventSourceMappingUUID": mapping.EventSourceMappingId()},
		Statistic:     new("Sum"), Period: duration(time.Minute),
	})
}

func (m *monitors) watchIngest(ingest awslambda.Function, logs awslogs.LogGroup, queue awssqs.Queue) {
	m.graph("Waiting messages", queue.MetricApproximateNumberOfMessagesVisible(eachMinute("Maximum", "Ingest")))
	age := queue.MetricApproximateAgeOfOldestMessage(eachMinute("Maximum", "Ingest"))
	m.alarm(alarm{
		name: "IngestAge", meaning: "Events are waiting too long in the ingest queue.",
		metric: m.graph("Oldest message, seconds", age), atLeast: (layout.Visibility + time.Minute).Seconds(), minutes: 3,
	})
	// SQS leaves a message out of that age from its third receive. One that is stuck still logs an error at each.
	m.extract(logs, ingestErrors, errorLines, "1")
	m.alarm(alarm{
		name: "IngestFailing", meaning: "Ingest keeps failing on some records.",
		metric: m.graph("Logged errors", m.custom(ingestErrors, "Sum")), atLeast: 1, minutes: 3, outOf: 20,
	})
	lag := ingest.Metric(new("IteratorAge"), eachMinute("Maximum", "Ingest"))
	m.alarm(alarm{
		name: "OutboxLag", meaning: "Ingest is behind an outbox table, so its events are late.",
		metric: m.graph("Outbox lag, milliseconds", lag), atLeast: float64(tooLate.Milliseconds()), minutes: 2, outOf: 5,
	})
}

// watchOutbox comes after the dashboard is drawn, so it adds a row of its own.
func (m *monitors) watchOutbox(id string, mapping awslambda.EventSourceMapping) {
	gaveUp := m.alarm(alarm{
		name: "OutboxGaveUp", subject: id, meaning: "Some records of the outbox " + id + " went to the bucket, and have not been published.",
		metric: givenUp(mapping), atLeast: 1, minutes: 1, outOf: 15,
	})
	m.dashboard.AddWidgets(cloudwatch.NewAlarmWidget(&cloudwatch.AlarmWidgetProps{Title: new("Records given up: " + id), Alarm: gaveUp}))
}

func (m *monitors) watchAttempts(logs awslogs.LogGroup) {
	m.extract(logs, failedAttempts, `{ $.msg = "webhook attempt failed" }`, "1")
	m.graph("Failed webhook attempts", m.custom(failedAttempts, "Sum"))
}

func (m *monitors) watchSweeps(logs awslogs.LogGroup) {
	m.extractField(logs, overdueSeconds, setting.OverdueSeconds)
	m.alarm(alarm{
		name: "OverdueRetries", meaning: "Retries are overdue, or the sweep is not running.",
		metric:  m.graph("Most overdue retry, seconds", m.custom(overdueSeconds, "Maximum")),
		atLeast: tooLate.Seconds(), minutes: 5, silenceIsBad: true,
	})
}

// watchErasures allows for the wait between an erasure's tries, which grows to five minutes.
func (m *monitors) watchErasures(logs awslogs.LogGroup) {
	m.extract(logs, erasureErrors, `{ $.msg = "`+setting.ErasureFailed+`" }`, "1")
	m.alarm(alarm{
		name: "ErasureFailing", meaning: "An erasure keeps failing, so its data is still stored.",
		metric: m.graph("Logged errors", m.custom(erasureErrors, "Sum")), atLeast: 1, minutes: 3, outOf: 20,
	})
}

func (m *monitors) watchGateway(gateway awsapigatewayv2.HttpApi) {
	m.graph("Requests", gateway.MetricCount(eachMinute("Sum", "API")))
	m.graph("API latency, milliseconds", gateway.MetricLatency(eachMinute("p50", "p50")))
	m.graph("API latency, milliseconds", gateway.MetricLatency(eachMinute("p99", "p99")))
	m.alarmOn5xx("Api5xx", "The API is failing requests.", gateway.MetricServerError(eachMinute("Sum", "API")))
}

// watchStreams returns how many streams the average task holds.
func (m *monitors) watchStreams(logs awslogs.LogGroup) cloudwatch.IMetric {
	m.extractField(logs, openStreams, setting.OpenStreams)
	return m.graph("Open streams for each task", m.custom(openStreams, "Average"))
}

func (m *monitors) watchTasks(service awsecs.FargateService, balancer elb.ApplicationLoadBalancer, targets elb.ApplicationTargetGroup) {
	m.graph("Task load, percent", service.MetricCpuUtilization(eachMinute("Average", "CPU")))
	m.graph("Task load, percent", service.MetricMemoryUtilization(eachMinute("Average", "Memory")))
	m.graph("Requests", balancer.Metrics().RequestCount(eachMinute("Sum", "Container")))
	m.alarmOn5xx("Container5xx", "The container is failing requests.",
		balancer.Metrics().HttpCodeTarget(elb.HttpCodeTarget_TARGET_5XX_COUNT, eachMinute("Sum", "Container")))
	m.alarmOn5xx("Balancer5xx", "The load balancer gets no answer from the container.",
		balancer.Metrics().HttpCodeElb(elb.HttpCodeElb_ELB_5XX_COUNT, eachMinute("Sum", "Balancer")))

	healthy := m.graph("Tasks", targets.Metrics().HealthyHostCount(eachMinute("Minimum", "Healthy")))
	unhealthy := m.graph("Tasks", targets.Metrics().UnhealthyHostCount(eachMinute("Maximum", "Unhealthy")))
	m.alarm(alarm{
		name: "UnhealthyTasks", meaning: "A task is failing its health check, or none is running.",
		metric: cloudwatch.NewMathExpression(&cloudwatch.MathExpressionProps{
			Expression:   new("IF(healthy < 1, 1, unhealthy)"),
			UsingMetrics: &map[string]cloudwatch.IMetric{"healthy": healthy, "unhealthy": unhealthy},
			Period:       duration(time.Minute),
		}),
		atLeast: 1, minutes: 3, outOf: 5, silenceIsBad: true,
	})
}

func (m *monitors) alarmOn5xx(name, meaning string, count cloudwatch.IMetric) {
	m.alarm(alarm{name: name, meaning: meaning, metric: m.graph("5xx answers", count), atLeast: 1, minutes: 3, outOf: 5})
}
