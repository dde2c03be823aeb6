package typegen

import "slices"

type kind int

const (
	isAnything kind = iota
	isNull
	isBoolean
	isInteger
	isNumber
	isText
	isList
	isMap
	isRecord
	isUnion
)

// maxShapeSize bounds one type expression. A few $refs can describe one that is too long to write.
const maxShapeSize = 200

// A shape is the part of a schema that a type can express.
type shape struct {
	kind kind
	// choices, unless empty, are all that a text can be.
	choices []string
	// exact says that a number's bounds keep it within JavaScript's safe integers,
	// and huge that they allow an integer beyond 64 bits.
	exact, huge bool
	// parts are a list's item, a map's value, or a union's alternatives.
	parts  []*shape
	record *record
	size   int
}

var anything = new(shape)

// A record is an object with known properties. It has a name, so it can hold itself.
type record struct {
	name   string
	doc    string
	fields []field
	// order is its place in the model.
	order int
}

type field struct {
	name     string
	doc      string
	required bool
	shape    *shape
}

func compose(k kind, parts ...*shape) *shape {
	composed := &shape{kind: k, parts: parts}
	for _, part := range parts {
		composed.size += 1 + part.size
	}
	if composed.size > maxShapeSize {
		return anything
	}
	return composed
}

func union(alternatives []*shape) *shape {
	var flat []*shape
	for _, alternative := range alternatives {
		if alternative.kind == isUnion {
			flat = append(flat, alternative.parts...)
		} else {
			flat = append(flat, alternative)
		}
	}
	switch {
	case len(flat) == 0 || slices.Contains(flat, anything):
		return anything
	case len(flat) == 1:
		return flat[0]
	}
	return compose(isUnion, flat...)
}

// isAhead reports whether s is, or may be, a record that is not complete where the one at order is declared.
func (s *shape) isAhead(order int) bool {
	return s.kind == isRecord && s.record.order >= order ||
		s.kind == isUnion && slices.ContainsFunc(s.parts, func(part *shape) bool { return part.isAhead(order) })
}
