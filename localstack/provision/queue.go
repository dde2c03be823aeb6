package provision

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
)

// ensureQueue returns the queue's URL. A race is harmless, because creating a
// queue again with the same attributes succeeds.
func ensureQueue(ctx context.Context, client *sqs.Client, name string, queue layout.Queue, redriveURL string) (string, error) {
	existing, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	if err == nil {
		return aws.ToString(existing.QueueUrl), nil
	}
	if !is[*types.QueueDoesNotExist](err) {
		return "", err
	}
	attributes := map[string]string{
		"MessageRetentionPeriod": seconds(queue.Retention),
		"VisibilityTimeout":      seconds(queue.Visibility),
	}
	if queue.RedriveTo != "" {
		attributes["RedrivePolicy"], err = redrivePolicy(ctx, client, redriveURL, queue.MaxReceives)
		if err != nil {
			return "", err
		}
	}
	created, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	if err != nil {
		return "", err
	}
	return aws.ToString(created.QueueUrl), nil
}

func redrivePolicy(ctx context.Context, client *sqs.Client, targetURL string, maxReceives int) (string, error) {
	const arn = types.QueueAttributeNameQueueArn
	target, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &targetURL, AttributeNames: []types.QueueAttributeName{arn},
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, target.Attributes[string(arn)], maxReceives), nil
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }
