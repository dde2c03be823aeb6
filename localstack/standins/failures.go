package standins

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// A FailureBucket plays Lambda's part at a stream's failure destination, which no stand-in does.
type FailureBucket struct {
	Client *s3.Client
	Name   string
}

// OpenFailureBucket takes the name that Bucket returned.
func OpenFailureBucket(cfg aws.Config, name string) FailureBucket {
	return FailureBucket{s3.NewFromConfig(cfg, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true }), name}
}

// GiveUp stores the event of a failed invocation, in the form that Lambda's guide shows under "Retain discarded records for a DynamoDB event source".
func (b FailureBucket) GiveUp(t testing.TB, key string, event any) {
	t.Helper()
	payload, err := json.Marshal(event)
	if err != nil {
		t.Fatal(err)
	}
	object, err := json.MarshalIndent(map[string]any{
		"requestContext":     map[string]any{"condition": "RetryAttemptsExhausted", "approximateInvokeCount": 1},
		"responseContext":    map[string]any{"statusCode": 200, "functionError": "Unhandled"},
		"version":            "1.0",
		"DDBStreamBatchInfo": map[string]any{"shardId": "shardId-1"},
		"payload":            string(payload),
	}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	b.Put(t, key, object)
}

// Put stores any object.
func (b FailureBucket) Put(t testing.TB, key string, content []byte) {
	t.Helper()
	if _, err := b.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &b.Name, Key: &key, Body: bytes.NewReader(content)}); err != nil {
		t.Fatal(err)
	}
}

// Objects returns all that the bucket holds, by key.
func (b FailureBucket) Objects(t testing.TB) map[string]string {
	t.Helper()
	objects := map[string]string{}
	for pages := s3.NewListObjectsV2Paginator(b.Client, &s3.ListObjectsV2Input{Bucket: &b.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, listed := range page.Contents {
			object, err := b.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &b.Name, Key: listed.Key})
			if err != nil {
				t.Fatal(err)
			}
			content, err := io.ReadAll(object.Body)
			_ = object.Body.Close() // it was only read
			if err != nil {
				t.Fatal(err)
			}
			objects[*listed.Key] = string(content)
		}
	}
	return objects
}

// Payload decodes the event in an object, as an operator would before replaying it.
func Payload[Event any](t testing.TB, object string) (event Event) {
	t.Helper()
	var invocation struct {
		Payload string `json:"payload"`
	}
	err := json.Unmarshal([]byte(object), &invocation)
	if err == nil {
		err = json.Unmarshal([]byte(invocation.Payload), &event)
	}
	if err != nil {
		t.Fatalf("decode the payload of %q: %v", object, err)
	}
	return event
}
