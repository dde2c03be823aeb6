package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/event"
)

const (
	// maxDigits limits a number's length and its exponent. Exact arithmetic on 1e999999 takes a million digits.
	maxDigits = 1000
	// The compiler's work grows with the square of the subschemas, and with the length of the paths to them.
	maxSubschemas = 5000
	maxPathBytes  = 1000
)

// decode reads JSON into the values that the validator takes. It refuses a repeated
// name, because readers differ in which of its values they take.
func decode(name string, text []byte) (any, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := decodeValue(decoder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spell(name, slices.Collect(decoder.StackPointer().Tokens())), err)
	}
	return value, nil
}

func decodeValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if decoder.StackDepth() > event.MaxDataDepth {
		return nil, fmt.Errorf("is nested more than %d levels deep", event.MaxDataDepth)
	}
	switch token.Kind() {
	case '{':
		return decodeObject(decoder)
	case '[':
		return decodeArray(decoder)
	case '"':
		return token.String(), nil
	case '0':
		return decodeNumber(token.String())
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

func decodeObject(decoder *jsontext.Decoder) (map[string]any, error) {
	object := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		if _, repeated := object[name]; repeated {
			return nil, errors.New("is given twice")
		}
		object[name], err = decodeValue(decoder)
		if err != nil {
			return nil, err
		}
	}
}

func decodeArray(decoder *jsontext.Decoder) ([]any, error) {
	array := []any{}
	for decoder.PeekKind() != ']' {
		item, err := decodeValue(decoder)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := decoder.ReadToken()
	return array, err
}

func decodeNumber(text string) (json.Number, error) {
	exponent := 0
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(text[i+1:]) // one that is out of range gives the nearest int
	}
	if len(text) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return "", fmt.Errorf("a schema can check numbers of up to %d digits, with an exponent of up to %[1]d", maxDigits)
	}
	return json.Number(text), nil
}

// checkSize counts all that could be a subschema, since a $ref can point anywhere.
func checkSize(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	for subschemas := 0; subschemas <= maxSubschemas; {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("schema: %w", err)
		}
		if kind := token.Kind(); kind != '{' && kind != 't' && kind != 'f' {
			continue
		}
		subschemas++
		if len(decoder.StackPointer()) > maxPathBytes {
			return fmt.Errorf("schema: the path to one of its parts is over %d bytes long", maxPathBytes)
		}
	}
	return fmt.Errorf("schema: holds more than %d objects and booleans", maxSubschemas)
}
