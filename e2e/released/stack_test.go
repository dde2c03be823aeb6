package released

import "testing"

const sampleStack = `{"Name":"Eventail", "Resources": {
	"Log": {"Type":"AWS::DynamoDB::Table", "DeletionPolicy":"Retain", "UpdateReplacePolicy":"Retain", "Properties": {
		"KeySchema": [{"AttributeName":"pk","KeyType":"HASH"}],
		"AttributeDefinitions": [{"AttributeName":"pk","AttributeType":"S"}]
	}},
	"Retries": {"Type":"AWS::SQS::Queue", "DeletionPolicy":"Delete", "Properties": {"VisibilityTimeout":60}},
	"Key": {"Type":"AWS::KMS::Key", "Properties": {"EnableKeyRotation":true}},
	"Admin": {"Type":"AWS::SecretsManager::Secret", "Properties": {"GenerateSecretString": {"PasswordLength":40}}},
	"Failures": {"Type":"AWS::S3::Bucket"},
	"Api": {"Type":"AWS::Lambda::Function"}
}}`

func TestWhatAStackMayNotDo(t *testing.T) {
	checkEdits(t, sampleStack, stackBreaks, []edit{
		{`"Eventail"`, `"Events"`, "the stack was named Eventail"},
		{`"Log"`, `"Commits"`, "Log: no AWS::DynamoDB::Table has this logical id"},
		{`DynamoDB::Table`, `DynamoDB::GlobalTable`, "Log: no AWS::DynamoDB::Table"},
		{`"HASH"`, `"RANGE"`, "Log: KeySchema was"},
		{`"S"`, `"B"`, "Log: AttributeDefinitions lost"},
		{`"KeySchema"`, `"TableName":"log","KeySchema"`, "Log: TableName was"},
		{`"DeletionPolicy":"Retain",`, ``, "Log: DeletionPolicy was Retain"},
		{`"UpdateReplacePolicy":"Retain"`, `"UpdateReplacePolicy":"Delete"`, "Log: UpdateReplacePolicy was Retain"},
		{`"Retries"`, `"Later"`, "Retries: no AWS::SQS::Queue"},
		{`"VisibilityTimeout":60`, `"FifoQueue":true`, "Retries: FifoQueue was"},
		{`"EnableKeyRotation"`, `"MultiRegion"`, "Key: MultiRegion was"},
		{`40`, `64`, "Admin: GenerateSecretString was"},
		{`"AWS::S3::Bucket"`, `"AWS::S3::Bucket","Properties":{"BucketName":"b"}`, "Failures: BucketName was"},
		{`"AWS::S3::Bucket"`, `"AWS::S3::Bucket","Condition":"Wanted"`, "Failures: Condition was"},
	})
}

func TestWhatAStackMayDo(t *testing.T) {
	checkEdits(t, sampleStack, stackBreaks, []edit{
		{from: `"Api"`, to: `"Handler"`},
		{from: `"Log"`, to: `"Erasures": {"Type":"AWS::SQS::Queue"}, "Log"`},
		{from: `"S"}`, to: `"S"},{"AttributeName":"due","AttributeType":"N"}`},
		{from: `60`, to: `90`},
		{from: `"Delete"`, to: `"Retain"`},
	})
}
