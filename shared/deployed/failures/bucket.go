// Package failures erases events from the buckets in which Lambda keeps the batches of a stream that it gave up on.
//
// An object is Lambda's record of an invocation, whose payload is the event that the function got, as a string.
// One that loses some records stays in that form, so the rest can be replayed. One that loses all is deleted.
package failures

import (
	"bytes"
	"context"
	"encoding/json" // as Lambda's runtime does
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// A step ends after stepObjects, or with the object during which stepTime has passed.
	stepObjects = 100
	stepTime    = 2 * time.Second
	// maxObjectBytes has room for a payload of 6 MB in which every character is escaped.
	maxObjectBytes = 16 << 20
	// recordsAtOnce is how many of a batch's records are looked up side by side.
	recordsAtOnce = 8
)

// oneObject has a process's erasures take turns. The largest object's copies take a third of the function's
// memory, and two erasures that rewrote one object at once would fail each other's condition.
var oneObject = semaphore.NewWeighted(1)

// A Bucket is a stream's failure destination.
type Bucket struct {
	Client *s3.Client
	Name   string
	Clock  port.Clock
}

// A redactor returns a stream's record without the target's events: the same bytes if it has none, and nil if nothing is left.
type redactor func(ctx context.Context, target erasure.Target, record json.RawMessage) (json.RawMessage, error)

// cleaner's mark is the last key that is done.
func (b Bucket) cleaner(name string, redact redactor) erasure.Cleaner {
	return erasure.Cleaner{Name: name, Late: true, Clean: func(ctx context.Context, target erasure.Target, from string) (string, error) {
		request := &s3.ListObjectsV2Input{Bucket: &b.Name, MaxKeys: new(int32(stepObjects))}
		if from != "" {
			request.StartAfter = &from
		}
		page, err := b.Client.ListObjectsV2(ctx, request)
		if err != nil {
			return "", fmt.Errorf("list the bucket %q: %w", b.Name, err)
		}
		end := b.Clock.Now().Add(stepTime)
		for i, object := range page.Contents {
			key := aws.ToString(object.Key)
			if err := b.cleanObject(ctx, target, key, redact); err != nil {
				return "", fmt.Errorf("s3://%s/%s: %w", b.Name, key, err)
			}
			last := i == len(page.Contents)-1
			if last && aws.ToBool(page.IsTruncated) || !last && b.Clock.Now().After(end) {
				return key, nil
			}
		}
		return "", nil
	}}
}

func (b Bucket) cleanObject(ctx context.Context, target erasure.Target, key string, redact redactor) error {
	if err := oneObject.Acquire(ctx, 1); err != nil {
		return err
	}
	defer oneObject.Release(1)
	object, err := b.Client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	_, gone := errors.AsType[*types.NoSuchKey](err)
	if gone {
		return nil
	}
	if err != nil {
		return err
	}
	defer object.Body.Close()
	content, err := io.ReadAll(io.LimitReader(object.Body, maxObjectBytes))
	if err != nil {
		return err
	}
	records, err := recordsOf(content)
	if err != nil {
		// Passing over it would have the erasure promise what nobody has checked.
		return fmt.Errorf("it is not Lambda's record of a failed batch, so move or delete it: %w", err)
	}

	rest := make([]json.RawMessage, len(records))
	group, lookups := errgroup.WithContext(ctx)
	group.SetLimit(recordsAtOnce)
	for i, record := range records {
		group.Go(func() (err error) {
			rest[i], err = redact(lookups, target, record)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if slices.EqualFunc(records, rest, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		return nil
	}
	rest = slices.DeleteFunc(rest, func(record json.RawMessage) bool { return record == nil })
	if len(rest) == 0 {
		_, err = b.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Name, Key: &key})
		return err
	}
	payload, err := encode(map[string]any{"Records": rest})
	if err == nil {
		content, err = replace(content, string(payload), "payload")
	}
	if err != nil {
		return err
	}
	// Without the condition, this could bring back what another erasure or an operator has just removed.
	_, err = b.Client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.Name, Key: &key, Body: bytes.NewReader(content), ContentType: object.ContentType, IfMatch: object.ETag,
	})
	return err
}

// recordsOf returns the stream's records in an object. A folder, or an invocation without a payload, has none.
func recordsOf(content []byte) ([]json.RawMessage, error) {
	if len(content) == 0 {
		return nil, nil
	}
	var invocation struct {
		RequestContext *struct{}
		Payload        string
	}
	if err := json.Unmarshal(content, &invocation); err != nil {
		return nil, err
	}
	if invocation.RequestContext == nil {
		return nil, errors.New("it has no requestContext")
	}
	if invocation.Payload == "" {
		return nil, nil
	}
	var event struct{ Records []json.RawMessage }
	err := json.Unmarshal([]byte(invocation.Payload), &event)
	if err == nil && event.Records == nil {
		err = errors.New("its payload has no Records")
	}
	return event.Records, err
}

// replace sets the member at a path through nested objects, and keeps the values of all others.
func replace(object json.RawMessage, value any, path ...string) (_ json.RawMessage, err error) {
	if len(path) == 0 {
		return encode(value)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, err
	}
	if members[path[0]] == nil {
		return nil, fmt.Errorf("it has no %q", path[0])
	}
	members[path[0]], err = replace(members[path[0]], value, path[1:]...)
	if err != nil {
		return nil, err
	}
	return encode(members)
}

// encode doesn't escape HTML, which could grow a payload past what Lambda takes.
func encode(value any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}
