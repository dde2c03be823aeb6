package jsonbody

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Field tells a value that was left out from one that was cleared with null.
type Field[T any] struct {
	// The tags are for an idempotency key's digest, which must stay the same from one version to the next.
	Given bool `json:"given"`
	Null  bool `json:"null"`
	Value T    `json:"value"`
}

// Set returns a field with that value.
func Set[T any](value T) Field[T] { return Field[T]{Given: true, Value: value} }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (f *Field[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	f.Given, f.Null = true, decoder.PeekKind() == 'n'
	return json.UnmarshalDecode(decoder, &f.Value)
}

// HasValue reports whether the field was given, and not as null.
func (f Field[T]) HasValue() bool { return f.Given && !f.Null }

// ApplyTo sets target, unless the field was left out.
func (f Field[T]) ApplyTo(target *T) {
	if f.Given {
		*target = f.Value
	}
}

// IfGiven returns the value, or nil if the field was left out. A null counts as the zero value.
func (f Field[T]) IfGiven() *T {
	if !f.Given {
		return nil
	}
	return &f.Value
}
