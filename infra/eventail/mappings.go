package eventail

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
)

// batching is how Lambda takes messages from a queue. A size above 10 needs a window.
type batching struct {
	size, concurrency int
	window            time.Duration
}

// consume has Lambda pass a queue's messages to the function.
func (l lambda) consume(id string, queue awssqs.IQueue, b batching) {
	allow(l.role, actions{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}, queue.QueueArn())
	options := &awslambda.EventSourceMappingOptions{
		EventSourceArn:          queue.QueueArn(),
		BatchSize:               new(float64(b.size)),
		ReportBatchItemFailures: new(true),
		MaxConcurrency:          new(float64(b.concurrency)),
	}
	if b.window > 0 {
		options.MaxBatchingWindow = duration(b.window)
	}
	l.function.AddEventSourceMapping(&id, options)
}

// follow has Lambda pass the function what is put into a table, and keep in a
// bucket what it gives up on. CDK's own event source would also let the
// function read and empty that bucket.
func (l lambda) follow(id string, streamARN *string, failures awss3.IBucket, batchSize float64, eventNames ...string) awslambda.EventSourceMapping {
	allow(l.role, actions{"dynamodb:DescribeStream", "dynamodb:GetShardIterator", "dynamodb:GetRecords"}, streamARN)
	allow(l.role, actions{"dynamodb:ListStreams"}, new("*"))
	l.allowInBucket(failures, actions{"s3:PutObject"})
	waive(l.role, "IAM5", "ListStreams takes no resource.", "Resource::*")

	mapping := l.function.AddEventSourceMapping(&id, &awslambda.EventSourceMappingOptions{
		EventSourceArn: streamARN,
		// LATEST would miss what is written while the mapping starts.
		StartingPosition:        awslambda.StartingPosition_TRIM_HORIZON,
		Filters:                 &[]*map[string]any{awslambda.FilterCriteria_Filter(&map[string]any{"eventName": eventNames})},
		BatchSize:               &batchSize,
		ReportBatchItemFailures: new(true),
		BisectBatchOnError:      new(true),
		// Retries are not counted, so that no outage uses them up. A record must reach
		// the bucket before the stream drops it, at 24 hours.
		MaxRecordAge:  duration(20 * time.Hour),
		MetricsConfig: &awslambda.MetricsConfig{Metrics: &[]awslambda.MetricType{awslambda.MetricType_EVENT_COUNT}},
	})
	mapping.Node().DefaultChild().(awscdk.CfnResource).
		AddPropertyOverride(new("DestinationConfig.OnFailure.Destination"), failures.BucketArn())
	return mapping
}

// eraseFrom lets the function take events out of a bucket of failed batches, which it finds in that variable.
func (l lambda) eraseFrom(failures awss3.IBucket, variable string) {
	l.allowInBucket(failures, actions{"s3:GetObject", "s3:PutObject", "s3:DeleteObject"})
	l.function.AddEnvironment(&variable, failures.BucketName(), nil)
}

// allowInBucket lets the function list a bucket of failed batches, and do that with its objects.
func (l lambda) allowInBucket(failures awss3.IBucket, allowed actions) {
	allow(l.role, actions{"s3:ListBucket"}, failures.BucketArn())
	allow(l.role, allowed, failures.ArnForObjects(new("*")))
	waive(l.role, "IAM5", "Lambda chooses the names of the objects that hold failed batches.",
		map[string]string{"regex": `/^Resource::<.*Failures.*\.Arn>\/\*$/`})
}

// addFailureBucket adds the only kind of failure destination that keeps the records themselves.
func (d *deployment) addFailureBucket(l lambda) awss3.Bucket {
	bucket := awss3.NewBucket(l.scope, new("Failures"), &awss3.BucketProps{
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
		Encryption:        awss3.BucketEncryption_S3_MANAGED,
		EnforceSSL:        new(true),
		LifecycleRules:    &[]*awss3.LifecycleRule{{Expiration: awscdk.Duration_Days(new(float64(d.props.RetentionDays)))}},
		RemovalPolicy:     awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	})
	waive(bucket, "S1", "It is private, and empty unless a batch has failed. Access logs would need a second bucket.")
	return bucket
}
