package released

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// A stack is what one deploy creates, under one set of context options.
type stack struct {
	Options   object
	Name      string
	Resources map[string]resource // by logical id
}

type resource struct {
	Type                string
	Condition           string `json:",omitempty"`
	DeletionPolicy      string `json:",omitempty"`
	UpdateReplacePolicy string `json:",omitempty"`
	Properties          object `json:",omitempty"`
}

// fixedProperties has each type of resource that holds data, and the properties that CloudFormation can't change in
// place. They are those marked "causesReplacement" in the CDK CLI's db.json.gz, which "cdk diff" reads, and those that
// the resource's reference says can be set only at creation: a table's local indexes, and all four of the key's.
var fixedProperties = map[string][]string{
	"AWS::DynamoDB::Table":        {"TableName", "KeySchema", "ImportSourceSpecification", "LocalSecondaryIndexes"},
	"AWS::SQS::Queue":             {"QueueName", "FifoQueue"},
	"AWS::KMS::Key":               {"KeySpec", "KeyUsage", "MultiRegion", "Origin"},
	"AWS::S3::Bucket":             {"BucketName", "BucketNamePrefix", "BucketNamespace", "ObjectLockEnabled"},
	"AWS::SecretsManager::Secret": {"Name", "GenerateSecretString", "SecretString"}, // the last two replace its value
}

// withOnlyData leaves out the resources that can be replaced without loss.
func (s stack) withOnlyData() stack {
	s.Resources = maps.Clone(s.Resources)
	maps.DeleteFunc(s.Resources, func(_ string, r resource) bool { return fixedProperties[r.Type] == nil })
	return s
}

// stackBreaks lists the data that deploying today over released would replace, drop or stop retaining.
func stackBreaks(released, today stack) (breaks []string) {
	if released.Name != today.Name {
		breaks = append(breaks, fmt.Sprintf("the stack was named %s, and is named %s", released.Name, today.Name))
	}
	for _, id := range slices.Sorted(maps.Keys(released.withOnlyData().Resources)) {
		for _, problem := range resourceBreaks(released.Resources[id], today.Resources[id]) {
			breaks = append(breaks, id+": "+problem)
		}
	}
	return breaks
}

func resourceBreaks(was, is resource) (breaks []string) {
	if is.Type != was.Type {
		return []string{"no " + was.Type + " has this logical id"}
	}
	same := func(name string, was, is any) {
		if !reflect.DeepEqual(was, is) {
			breaks = append(breaks, fmt.Sprintf("%s was %v, and is %v", name, was, is))
		}
	}
	same("Condition", was.Condition, is.Condition)
	if was.DeletionPolicy != "Delete" {
		same("DeletionPolicy", was.DeletionPolicy, is.DeletionPolicy)
	}
	if was.UpdateReplacePolicy != "Delete" {
		same("UpdateReplacePolicy", was.UpdateReplacePolicy, is.UpdateReplacePolicy)
	}
	for _, name := range fixedProperties[was.Type] {
		same(name, was.Properties[name], is.Properties[name])
	}
	// A new index may add a definition, but editing one replaces the table.
	const definitions = "AttributeDefinitions"
	for _, lost := range missingFrom(asList(is.Properties[definitions]), asList(was.Properties[definitions])) {
		breaks = append(breaks, fmt.Sprintf("%s lost %v", definitions, lost))
	}
	return breaks
}
