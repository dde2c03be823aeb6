package awsbackend

import (
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/port"
)

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue   { return &types.AttributeValueMemberS{Value: s} }
func number(n string) types.AttributeValue { return &types.AttributeValueMemberN{Value: n} }

func encodeKey(key port.Key) attributes {
	return attributes{layout.PartitionAttribute: text(key.Partition), layout.SortAttribute: text(key.Sort)}
}

func encodePut(put port.Write) attributes {
	row := layout.RowOf(put.Item)
	encoded := encodeKey(put.Key)
	encoded[layout.VersionAttribute] = number(row.Version)
	if len(row.Value) > 0 {
		encoded[layout.ValueAttribute] = &types.AttributeValueMemberB{Value: row.Value}
	}
	if row.Expires != "" {
		encoded[layout.ExpiresAttribute] = number(row.Expires)
	}
	if put.Quiet {
		encoded[layout.QuietAttribute] = number("1")
	}
	return encoded
}

func decodeRow(encoded attributes) layout.Row {
	var row layout.Row
	for name, attribute := range encoded {
		switch a := attribute.(type) {
		case *types.AttributeValueMemberS:
			row.SetString(name, a.Value)
		case *types.AttributeValueMemberN:
			row.SetNumber(name, a.Value)
		case *types.AttributeValueMemberB:
			row.SetBinary(name, a.Value)
		}
	}
	return row
}
