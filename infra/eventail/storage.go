package eventail

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/port"
)

// storage is what the programs keep their state in.
type storage struct {
	tables   map[port.Table]awsdynamodb.Table
	queues   map[port.Queue]awssqs.Queue
	key      awskms.Key
	adminKey awssecretsmanager.Secret
}

func (d *deployment) addStorage() {
	d.storage = storage{
		tables: map[port.Table]awsdynamodb.Table{},
		queues: map[port.Queue]awssqs.Queue{},
		key: awskms.NewKey(d.scope, new("Key"), &awskms.KeyProps{
			Description:       new("Seals the signing secrets of Eventail's subscriptions"),
			EnableKeyRotation: new(true),
			RemovalPolicy:     awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
		}),
		adminKey: d.addAdminKey(),
	}
	for _, table := range layout.Tables() {
		d.storage.tables[table.Name] = d.addTable(table)
	}
	for _, queue := range layout.Queues() {
		d.storage.queues[queue.Name] = d.addQueue(queue)
		d.monitors.watchQueue(queue, d.storage.queues[queue.Name])
	}
}

func (d *deployment) addTable(table layout.Table) awsdynamodb.Table {
	return awsdynamodb.NewTable(d.scope, new(idOf(table.Name)+"Table"), &awsdynamodb.TableProps{
		PartitionKey:        &awsdynamodb.Attribute{Name: new(layout.PartitionAttribute), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new(layout.SortAttribute), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new(layout.ExpiresAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		Stream:              awsdynamodb.StreamViewType(table.StreamView),
		RemovalPolicy:       awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{
			PointInTimeRecoveryEnabled: new(true),
		},
	})
}

func queueProps(retention, visibility time.Duration) *awssqs.QueueProps {
	return &awssqs.QueueProps{
		RetentionPeriod:   duration(retention),
		VisibilityTimeout: duration(visibility),
		Encryption:        awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:        new(true),
	}
}

func (d *deployment) addQueue(queue layout.Queue) awssqs.Queue {
	props := queueProps(queue.Retention, queue.Visibility)
	if queue.RedriveTo != "" {
		props.DeadLetterQueue = &awssqs.DeadLetterQueue{
			Queue: d.storage.queues[queue.RedriveTo], MaxReceiveCount: new(float64(queue.MaxReceives)),
		}
	}
	added := awssqs.NewQueue(d.scope, new(idOf(queue.Name)+"Queue"), props)
	if queue.RedriveTo == "" {
		waive(added, "SQS3", "This is a dead-letter queue, which no function consumes.")
	}
	return added
}

// generatedSecret is letters and digits, which any header can carry.
var generatedSecret = &awssecretsmanager.SecretStringGenerator{PasswordLength: new(40.0), ExcludePunctuation: new(true)}

func (d *deployment) addAdminKey() awssecretsmanager.Secret {
	secret := awssecretsmanager.NewSecret(d.scope, new("AdminKey"), &awssecretsmanager.SecretProps{
		Description:          new("The key of Eventail's first admin"),
		GenerateSecretString: generatedSecret,
		// The retained tables hold only its hash.
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	})
	waive(secret, "SMG4", "It is read once, to create the first admin. Keys are rotated through Eventail's API.")
	return secret
}
