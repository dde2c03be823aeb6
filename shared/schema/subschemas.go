package schema

import (
	"iter"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type node = jsonschema.Schema

// alongside yields the subschemas that may be applied to the same value as s.
func alongside(s *node) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, group := range [...][]*node{{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf} {
			for _, sub := range group {
				if sub != nil && !yield(sub) {
					return
				}
			}
		}
		for _, sub := range s.DependentSchemas {
			if !yield(sub) {
				return
			}
		}
		for _, dependency := range s.Dependencies {
			if sub, ok := dependency.(*node); ok && !yield(sub) {
				return
			}
		}
	}
}

// Items returns the subschemas for an array's first items and for the rest, in any draft's spelling.
func Items(s *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case *node:
		return nil, items
	case []*node:
		rest, _ = s.AdditionalItems.(*node)
		return items, rest
	}
	return s.PrefixItems, s.Items2020
}

// otherProperties returns the subschema for the properties that s doesn't list, or nil.
func otherProperties(s *node) *node {
	if s.AdditionalProperties == nil {
		return s.UnevaluatedProperties
	}
	additional, _ := s.AdditionalProperties.(*node)
	return additional
}

// eachWithin visits the subschemas for the values inside s's. Those with one label can apply to the same value.
func eachWithin(s *node, visit func(label string, sub *node)) {
	first, rest := Items(s)
	if rest == nil {
		rest = s.UnevaluatedItems
	}
	for _, part := range []struct {
		label string
		sub   *node
	}{{"item", rest}, {"item", s.Contains}, {"other", otherProperties(s)}, {"name", s.PropertyNames}} {
		if part.sub != nil {
			visit(part.label, part.sub)
		}
	}
	for i, sub := range first {
		visit("item "+strconv.Itoa(i), sub)
	}
	for name, sub := range s.Properties {
		visit("property "+name, sub)
	}
	for pattern, sub := range s.PatternProperties {
		visit("pattern "+pattern.String(), sub)
	}
}
