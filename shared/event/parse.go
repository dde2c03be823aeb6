package event

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/jsonbody"
	"github.com/eventail-dev/eventail/shared/problem"
)

// OutboxAttribute is the attribute of an outbox table's item that holds its events. The Go SDK writes it, and ingest reads it.
const OutboxAttribute = "eventail"

// ParseDraft reads and checks one event as a publisher sends it. The draft
// shares no memory with body.
func ParseDraft(body []byte) (draft Draft, err error) {
	err = jsonbody.Read(body, func(decoder *jsontext.Decoder) error { return draft.read(decoder) })
	return draft, err
}

// ParseBatch reads and checks {"events":[…]}. A problem names the event's index.
func ParseBatch(body []byte) (drafts []Draft, err error) {
	err = jsonbody.Read(body, func(decoder *jsontext.Decoder) error {
		return readObject(decoder, func(name string) (err error) {
			if name != "events" {
				return problem.UnknownField(name)
			}
			drafts, err = readDrafts(decoder)
			return err
		})
	})
	if err == nil && len(drafts) == 0 {
		err = problem.Field("events", "must hold at least one event")
	}
	return drafts, err
}

func readDrafts(decoder *jsontext.Decoder) ([]Draft, error) {
	if token, err := decoder.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '[' {
		return nil, problem.Field("events", "must be an array")
	}
	var drafts []Draft
	for decoder.PeekKind() != ']' {
		if len(drafts) == MaxBatchEvents {
			return nil, problem.Field("events", "may hold at most %d events", MaxBatchEvents)
		}
		draft := Draft{number: len(drafts) + 1}
		if err := draft.read(decoder); err != nil {
			return nil, draft.Blame(jsonbody.Explain(err))
		}
		drafts = append(drafts, draft)
	}
	_, err := decoder.ReadToken()
	return drafts, err
}

// readObject calls readValue for each member. The decoder allows repeated
// names for the sake of data, so they are refused here: one would be dropped.
func readObject(decoder *jsontext.Decoder, readValue func(name string) error) error {
	if token, err := decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return problem.New(problem.CodeInvalid, "invalid_json", "expected a JSON object")
	}
	seen := make([]string, 0, 8)
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name := token.String()
		if slices.Contains(seen, name) {
			return problem.Field(name, "is given twice")
		}
		seen = append(seen, name)
		if err := readValue(name); err != nil {
			return err
		}
	}
}

func (d *Draft) read(decoder *jsontext.Decoder) error {
	d.Data = []byte("{}")
	err := readObject(decoder, func(name string) error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		return d.set(name, value)
	})
	if err != nil {
		return err
	}
	return CheckType(d.Type)
}

func (d *Draft) set(name string, value jsontext.Value) (err error) {
	switch name {
	case "type":
		d.Type, err = readText(name, value, nil)
	case "namespace":
		d.Namespace, err = readText(name, value, CheckText)
	case "workflow":
		d.Workflow, err = readText(name, value, CheckName)
	case "executionId":
		d.ExecutionID, err = readText(name, value, CheckName)
	case "principalId":
		d.PrincipalID, err = readText(name, value, CheckText)
	case "idempotencyKey":
		d.IdempotencyKey, err = readText(name, value, CheckText)
	case "organization":
		d.Organization, err = readText(name, value, CheckText)
		if err == nil && d.Organization == "" {
			// Unlike elsewhere, null is refused too: a client's unset variable must not put a customer's event into the platform's log.
			err = problem.Empty(name, "publish to the key's own organization")
		}
	case "occurredAt":
		_, err = readText(name, value, d.setOccurredAt)
	case "data":
		d.Data, err = compactData(value)
	default:
		err = problem.UnknownField(name)
	}
	return err
}

func (d *Draft) setOccurredAt(field, text string) error {
	t, err := ParseTime(field, text)
	d.OccurredAt = &t
	return err
}

// readText reads an optional string, for which null and "" both mean absent.
func readText(field string, value jsontext.Value, check func(field, text string) error) (string, error) {
	if value.Kind() == 'n' {
		return "", nil
	}
	if value.Kind() != '"' {
		return "", problem.Field(field, "must be a string")
	}
	unquoted, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return "", problem.Field(field, "holds half of a surrogate pair")
	}
	text := string(unquoted)
	if text == "" || check == nil {
		return text, nil
	}
	return text, check(field, text)
}

// compactData drops the whitespace between tokens, and changes nothing else.
func compactData(value jsontext.Value) ([]byte, error) {
	data := value.Clone()
	if err := data.Compact(); err != nil {
		return nil, err
	}
	if len(data) > MaxDataBytes {
		return nil, problem.New(problem.CodeTooLarge, "data_too_large", "data: is %d bytes long, and may be %d", len(data), MaxDataBytes)
	}
	if jsonbody.DeeperThan(data, MaxDataDepth) {
		return nil, problem.New(problem.CodeInvalid, "too_deep", "data: is nested more than %d levels deep", MaxDataDepth)
	}
	return data, nil
}
