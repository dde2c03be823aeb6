// Package jsonbody reads JSON that a client sent, and words what is wrong with it.
package jsonbody

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/problem"
)

// verbatim accepts all that JSON's grammar does: repeated names, and escapes for half a surrogate pair.
var verbatim = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Unmarshal reads body into a struct. An unknown or repeated field is a problem.
func Unmarshal(body []byte, into any) error {
	body, err := text(body)
	if err != nil {
		return err
	}
	return Explain(json.Unmarshal(body, into, json.RejectUnknownMembers(true)))
}

// Read has read take the one value in body, token by token.
func Read(body []byte, read func(*jsontext.Decoder) error) error {
	body, err := text(body)
	if err != nil {
		return err
	}
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(body), verbatim)
	if err := read(decoder); err != nil {
		return Explain(err)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return malformed("more follows the first value, at byte %d", decoder.InputOffset())
	}
	return nil
}

// DeeperThan reports whether a valid value nests more than limit arrays and objects.
func DeeperThan(value []byte, limit int) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= limit {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), verbatim)
	for decoder.StackDepth() <= limit {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Explain turns a decoder's error into a problem. It repeats no value, which may be a secret.
func Explain(err error) error {
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return p
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(syntax)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return problem.UnknownField(fieldName(semantic.JSONPointer))
		}
		return problem.Field(fieldName(semantic.JSONPointer), "must be %s", describe(semantic.GoType))
	}
	return err
}

func explainSyntax(err *jsontext.SyntacticError) error {
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return problem.Field(fieldName(err.JSONPointer), "is given twice")
	case strings.Contains(err.Err.Error(), "max depth"): // the library exports no error for this
		return problem.New(problem.CodeInvalid, "too_deep", "%s: is nested too many levels deep", fieldName(err.JSONPointer))
	}
	return malformed("%v, at byte %d", err.Err, err.ByteOffset)
}

func text(body []byte) ([]byte, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(body) {
		return nil, malformed("it must be UTF-8")
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, malformed("it is empty")
	}
	return body, nil
}

func malformed(format string, args ...any) error {
	return problem.New(problem.CodeInvalid, "invalid_json", "the body is not valid JSON: "+format, args...)
}

// fieldName spells the start of a pointer, such as /events/3/data, as events.3.data.
func fieldName(pointer jsontext.Pointer) string {
	var names []string
	for name := range pointer.Tokens() {
		names = append(names, name)
		if len(names) == 3 {
			break
		}
	}
	if len(names) == 0 {
		return "body"
	}
	return strings.Join(names, ".")
}

func describe(t reflect.Type) string {
	if t == nil {
		return "another kind of value"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "an array"
	default:
		return "a JSON object"
	}
}
