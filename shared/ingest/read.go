package ingest

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/jsonbody"
	"github.com/eventail-dev/eventail/shared/problem"
)

// A content is a body, and the id that its repeats share.
//
// SNS and EventBridge may each deliver a message twice, and the hop after them
// then gives the copies two ids. So the innermost id is the one that counts.
type content struct {
	id     string
	body   []byte
	fields map[string]jsontext.Value
}

// read returns the record's events, each with an idempotency key, or a refusal.
func (r Record) read() ([]event.Draft, error) {
	drafts, err := r.parse()
	if err != nil && !isRefusal(err) {
		err = problem.New(problem.CodeInvalid, "invalid_record", "%v", err)
	}
	return drafts, err
}

func (r Record) parse() ([]event.Draft, error) {
	c, err := r.unwrap()
	if err != nil {
		return nil, err
	}
	return c.drafts()
}

// unwrap takes the record's body out of its envelopes.
func (r Record) unwrap() (content, error) {
	if r.Flaw != "" {
		return content{}, errors.New(r.Flaw)
	}
	c, err := newContent(r.ID, []byte(r.Body))
	if err == nil && c.has("TopicArn") {
		c, err = c.fromSNS()
	}
	if err == nil && c.has("detail-type") {
		c, err = c.fromEventBridge()
	}
	return c, err
}

func newContent(id string, body []byte) (content, error) {
	c := content{id: id, body: body}
	err := jsonbody.Read(body, func(decoder *jsontext.Decoder) error { return json.UnmarshalDecode(decoder, &c.fields) })
	return c, err
}

func (c content) has(field string) bool { return c.fields[field] != nil }

// text is empty unless the field is a string.
func (c content) text(field string) string {
	text, err := jsontext.AppendUnquote(nil, c.fields[field])
	if err != nil {
		return ""
	}
	return string(text)
}

func (c content) fromSNS() (content, error) {
	if kind := c.text("Type"); kind != "Notification" {
		return c, problem.Field("Type", "the message from SNS is a %s, not a Notification", problem.Quote(kind))
	}
	inner, err := newContent(cmp.Or(c.text("MessageId"), c.id), []byte(c.text("Message")))
	return inner, problem.Within("Message", err)
}

// fromEventBridge spells the event as a publisher would, so that the same rules check it.
func (c content) fromEventBridge() (content, error) {
	// AWS's own types are phrases, such as "Object Created".
	body, err := jsontext.AppendQuote([]byte(`{"type":`), strings.ReplaceAll(c.text("detail-type"), " ", "_"))
	if c.has("time") {
		body = append(append(body, `,"occurredAt":`...), c.fields["time"]...)
	}
	if c.has("detail") {
		body = append(append(body, `,"data":`...), c.fields["detail"]...)
	}
	return content{id: cmp.Or(c.text("id"), c.id), body: append(body, '}')}, err
}

func (c content) drafts() (drafts []event.Draft, err error) {
	if c.has("events") {
		drafts, err = event.ParseBatch(c.body)
	} else {
		drafts = make([]event.Draft, 1)
		drafts[0], err = event.ParseDraft(c.body)
	}
	for i := 0; err == nil && i < len(drafts); i++ {
		if draft := &drafts[i]; draft.IdempotencyKey == "" {
			draft.IdempotencyKey = c.keyAt(i)
			err = event.CheckText("the record's id", draft.IdempotencyKey)
		}
	}
	return drafts, err
}

// keyAt is the idempotency key of an event that has none of its own.
// Markers are stored under it, so its spelling must never change.
func (c content) keyAt(place int) string { return "ingest:" + c.id + ":" + strconv.Itoa(place) }
