package awsbackend

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/port"
)

func (t *tables) Write(ctx context.Context, writes ...port.Write) error {
	if err := port.CheckWrites(writes); err != nil {
		return err
	}
	var attempts attemptWatcher
	var err error
	if len(writes) == 1 && writes[0].Action != port.ActionCheck {
		err = t.writeOne(ctx, writes[0], attempts.watch)
	} else {
		err = t.transact(ctx, writes, attempts.watch)
	}
	switch {
	case err == nil:
		return nil
	case attempts.inDoubt:
		// A later attempt may have failed only because an earlier one succeeded.
		return fmt.Errorf("write, which may have been applied: %w", err)
	default:
		return fmt.Errorf("write: %w", asPortError(err))
	}
}

// writeOne costs half of what a transaction does.
func (t *tables) writeOne(ctx context.Context, write port.Write, option func(*dynamodb.Options)) error {
	name, err := t.resources.TableName(write.Table)
	if err != nil {
		return err
	}
	when := conditionOf(write)
	if write.Action == port.ActionDelete {
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &name, Key: encodeKey(write.Key),
			ConditionExpression: when.expression, ExpressionAttributeValues: when.values,
		}, option)
		return err
	}
	// PutItem takes no request token, so a retry has to recognize its own work.
	when = when.orVersion(write.Version)
	_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &name, Item: encodePut(write),
		ConditionExpression: when.expression, ExpressionAttributeValues: when.values,
	}, option)
	return err
}

func (t *tables) transact(ctx context.Context, writes []port.Write, option func(*dynamodb.Options)) error {
	steps := make([]types.TransactWriteItem, len(writes))
	for i, write := range writes {
		name, err := t.resources.TableName(write.Table)
		if err != nil {
			return err
		}
		steps[i] = transactionStep(name, write)
	}
	_, err := t.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{
		TransactItems: steps, ClientRequestToken: aws.String(rand.Text()),
	}, option)
	return err
}

func transactionStep(tableName string, write port.Write) types.TransactWriteItem {
	when := conditionOf(write)
	switch write.Action {
	case port.ActionPut:
		return types.TransactWriteItem{Put: &types.Put{
			TableName: &tableName, Item: encodePut(write),
			ConditionExpression: when.expression, ExpressionAttributeValues: when.values,
		}}
	case port.ActionDelete:
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: &tableName, Key: encodeKey(write.Key),
			ConditionExpression: when.expression, ExpressionAttributeValues: when.values,
		}}
	default:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
			TableName: &tableName, Key: encodeKey(write.Key),
			ConditionExpression: when.expression, ExpressionAttributeValues: when.values,
		}}
	}
}

// A condition is a condition expression with its values. The zero one always holds.
type condition struct {
	expression *string
	values     attributes
}

func conditionOf(write port.Write) condition {
	switch {
	case !write.Conditional:
		return condition{}
	case write.Expect == port.Absent:
		return condition{expression: aws.String("attribute_not_exists(" + layout.PartitionAttribute + ")")}
	default:
		return condition{
			expression: aws.String(layout.VersionAttribute + " = :expected"),
			values:     attributes{":expected": number(layout.FormatVersion(write.Expect))},
		}
	}
}

// orVersion also lets the condition hold for an item of that version.
func (c condition) orVersion(version port.Version) condition {
	if c.expression == nil {
		return c
	}
	values := attributes{":own": number(layout.FormatVersion(version))}
	maps.Copy(values, c.values)
	return condition{aws.String(*c.expression + " OR " + layout.VersionAttribute + " = :own"), values}
}
