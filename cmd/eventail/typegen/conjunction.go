package typegen

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventail-dev/eventail/shared/schema"
)

type node = jsonschema.Schema

// A conjunction is schemas that all hold for one value.
type conjunction []*node

// flatten follows $ref and allOf, and leaves out what says nothing of a shape, so that each use of a definition is the same.
func flatten(schemas []*node) (all conjunction) {
	for _, s := range schemas {
		if s == nil {
			continue
		}
		if len(typesOf(s)) > 0 || len(s.Required)+len(s.AnyOf)+len(s.OneOf) > 0 || len(bounds(s)) > 0 {
			all = append(all, s)
		}
		for _, sub := range flatten(append([]*node{s.Ref}, s.AllOf...)) {
			if !slices.Contains(all, sub) {
				all = append(all, sub)
			}
		}
	}
	return all
}

func (c conjunction) has(test func(*node) bool) bool { return slices.ContainsFunc(c, test) }

func (c conjunction) doc() string {
	return cmp.Or(mapped(c, func(s *node) string { return cmp.Or(s.Description, s.Title) })...)
}

func (c conjunction) alternatives() []*node {
	for _, s := range c {
		if len(s.OneOf) > 0 {
			return s.OneOf
		} else if len(s.AnyOf) > 0 {
			return s.AnyOf
		}
	}
	return nil
}

// types returns the JSON types that the value can have, or none for any.
func (c conjunction) types() (types []string) {
	stated := c.has(func(s *node) bool { return s.Types != nil || isEnum(s) })
	for _, s := range c {
		own := typesOf(s)
		switch {
		case len(own) == 0 || stated && s.Types == nil && !isEnum(s):
		case types == nil:
			types = own
		default:
			types = intersect(types, own)
		}
	}
	// Null goes last, as people write it.
	if i := slices.Index(types, "null"); i >= 0 {
		types = append(slices.Delete(types, i, i+1), "null")
	}
	return types
}

func intersect(a, b []string) []string {
	both := []string{}
	for _, name := range a {
		if slices.Contains(b, name) {
			both = append(both, name)
		} else if name == "number" && slices.Contains(b, "integer") || name == "integer" && slices.Contains(b, "number") {
			both = append(both, "integer")
		}
	}
	return distinct(both)
}

// typesOf returns the types that s states. If it states none, properties imply an object and items an array.
func typesOf(s *node) []string {
	switch {
	case isEnum(s):
		return distinct(mapped(enumOf(s), typeOfValue))
	case s.Types != nil:
		return s.Types.ToStrings()
	case len(s.Properties) > 0 || len(conjunction{s}.values()) > 0:
		return []string{"object"}
	case len(conjunction{s}.items()) > 0:
		return []string{"array"}
	}
	return nil
}

func isEnum(s *node) bool { return s.Const != nil || s.Enum != nil }

func enumOf(s *node) []any {
	if s.Const != nil {
		return []any{*s.Const}
	} else if s.Enum != nil {
		return s.Enum.Values
	}
	return nil
}

func typeOfValue(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	}
	return "object"
}

// texts returns the choices of the shortest enum.
func (c conjunction) texts() (shortest []string) {
	for _, s := range c {
		var texts []string
		for _, value := range enumOf(s) {
			if text, ok := value.(string); ok {
				texts = append(texts, text)
			}
		}
		if len(texts) > 0 && (shortest == nil || len(texts) < len(shortest)) {
			shortest = texts
		}
	}
	return shortest
}

func (c conjunction) properties() map[string][]*node {
	properties := map[string][]*node{}
	for _, s := range c {
		for name, sub := range s.Properties {
			properties[name] = append(properties[name], sub)
		}
	}
	return properties
}

// items returns the schemas that hold for every item of an array.
func (c conjunction) items() (schemas []*node) {
	for _, s := range c {
		if first, rest := schema.Items(s); len(first) == 0 && rest != nil {
			schemas = append(schemas, rest)
		}
	}
	return schemas
}

// values returns the schemas that hold for every value of an object that has no known properties.
func (c conjunction) values() (schemas []*node) {
	for _, s := range c {
		if every, ok := s.AdditionalProperties.(*node); ok && len(s.PatternProperties) == 0 {
			schemas = append(schemas, every)
		}
	}
	return schemas
}

func bounds(s *node) []*big.Rat {
	return slices.DeleteFunc([]*big.Rat{s.Minimum, s.ExclusiveMinimum, s.Maximum, s.ExclusiveMaximum}, func(r *big.Rat) bool { return r == nil })
}

// within reports whether the value is known to lie between -limit and limit.
func (c conjunction) within(limit int64) bool {
	isSmall := func(r *big.Rat) bool { return r != nil && new(big.Rat).Abs(r).Cmp(big.NewRat(limit, 1)) <= 0 }
	isLarge := func(value any) bool {
		number, _ := value.(json.Number)
		r, ok := new(big.Rat).SetString(string(number))
		return ok && !isSmall(r)
	}
	return c.has(func(s *node) bool { return isEnum(s) && !slices.ContainsFunc(enumOf(s), isLarge) }) ||
		c.has(func(s *node) bool { return isSmall(s.Minimum) || isSmall(s.ExclusiveMinimum) }) &&
			c.has(func(s *node) bool { return isSmall(s.Maximum) || isSmall(s.ExclusiveMaximum) })
}

// reachesPast reports whether a bound says that the value may not fit a signed integer of up to limit.
func (c conjunction) reachesPast(limit int64) bool {
	isBeyond := func(r *big.Rat) bool { return r.Cmp(big.NewRat(limit, 1)) > 0 || r.Cmp(big.NewRat(-limit-1, 1)) < 0 }
	return c.has(func(s *node) bool { return slices.ContainsFunc(bounds(s), isBeyond) })
}
