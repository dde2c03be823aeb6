package ingest

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/jsonbody"
)

// An eventText is one event of a record as its producer spelled it, valid or not. It has no fields unless it is a JSON object.
type eventText struct {
	content
	// key is the idempotency key that it is published with, unless it has its own.
	key string
}

// split returns the record's events, as far as they can be told apart. There is at least one.
func (r Record) split() []eventText {
	c, err := r.unwrap()
	if err != nil {
		return []eventText{{}}
	}
	var values []jsontext.Value
	err = jsonbody.Read(c.fields["events"], func(decoder *jsontext.Decoder) error { return json.UnmarshalDecode(decoder, &values) })
	if err != nil || len(values) == 0 {
		values = []jsontext.Value{c.body}
	}
	texts := make([]eventText, len(values))
	for i, value := range values {
		texts[i].content, _ = newContent(c.id, value) // what is no object has no fields
		texts[i].key = c.keyAt(i)
	}
	return texts
}

// meta returns what filters would see of the event, if that principal published it.
func (e eventText) meta(as Principal) *event.Meta {
	return &event.Meta{
		Type: e.text("type"), Namespace: e.text("namespace"), Workflow: e.text("workflow"),
		ExecutionID: e.text("executionId"), PrincipalID: cmp.Or(e.text("principalId"), as.Name),
	}
}

// batchOf returns a body that holds only the events at some places. Each one's idempotency key is spelled
// out, since the key that it would get depends on its place and on the envelope. Values keep their bytes.
func batchOf(texts []eventText, places []int) string {
	body := []byte(`{"events":[`)
	for i, place := range places {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, texts[place].withKey()...)
	}
	return string(append(body, "]}"...))
}

func (e eventText) withKey() []byte {
	const field = "idempotencyKey"
	if own := string(e.fields[field]); e.fields == nil || own != "" && own != "null" && own != `""` {
		return e.body
	}
	keyed, quoteErr := jsontext.AppendQuote([]byte(`{"`+field+`":`), e.key)
	err := jsonbody.Read(e.body, func(decoder *jsontext.Decoder) error {
		if _, err := decoder.ReadToken(); err != nil {
			return err
		}
		for decoder.PeekKind() != '}' {
			name, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			unquoted, _ := jsontext.AppendUnquote(nil, name) // a name that is no text is not the key's
			member := append(append([]byte{','}, name...), ':')
			value, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			if string(unquoted) != field {
				keyed = append(append(keyed, member...), value...)
			}
		}
		_, err := decoder.ReadToken()
		return err
	})
	if cmp.Or(quoteErr, err) != nil {
		return e.body // it can never be published
	}
	return append(keyed, '}')
}
