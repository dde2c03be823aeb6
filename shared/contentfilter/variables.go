package contentfilter

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
)

// whole names the event itself, which is the only way to its namespace: CEL reserves that word.
const whole = "event"

const blankEvent = `{"occurredAt":"2026-01-01T00:00:00Z","recordedAt":"2026-01-01T00:00:00Z","data":{}}`

var fields = map[string]*cel.Type{
	"id": cel.StringType, "type": cel.StringType, "occurredAt": cel.TimestampType, "recordedAt": cel.TimestampType,
	"namespace": cel.StringType, "workflow": cel.StringType, "executionId": cel.StringType, "principalId": cel.StringType,
	"data": cel.DynType,
}

// variables declares each field under both its names, so that a misspelled one is an error.
func variables() (declared []cel.EnvOption) {
	for name, kind := range fields {
		declared = append(declared, cel.Variable(name, kind), cel.Variable(whole+"."+name, kind))
	}
	return declared
}

// valuesOf reads an event. Whole numbers keep their digits, and absent text is empty.
func valuesOf(event []byte) (values map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(event))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return nil, err
	}
	values["data"] = withNumbers(values["data"])
	for name, kind := range fields {
		text, _ := values[name].(string)
		switch kind {
		case cel.StringType:
			values[name] = text
		case cel.TimestampType:
			values[name], err = time.Parse(time.RFC3339Nano, text)
			if err != nil {
				return nil, err
			}
		}
		values[whole+"."+name] = values[name]
	}
	return values, nil
}

// withNumbers converts each number once. CEL would at every use, for one step however many digits it has.
func withNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := strconv.ParseUint(string(value), 10, 64); err == nil && whole > math.MaxInt64 {
			return whole
		}
		return types.DefaultTypeAdapter.NativeToValue(value)
	case []any:
		for i := range value {
			value[i] = withNumbers(value[i])
		}
	case map[string]any:
		for name := range value {
			value[name] = withNumbers(value[name])
		}
	}
	return value
}
