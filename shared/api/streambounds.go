package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

// StreamBounds are the filters that a stream token is bound to. They have the names of the stream's own.
type StreamBounds struct {
	Types             boundValues `json:"event,omitzero" doc:"Only these types. * matches any run of characters."`
	NamespacePrefixes boundValues `json:"namespace_prefix,omitzero" doc:"Only events whose namespace begins with one of these."`
	Workflows         boundValues `json:"workflow,omitzero" doc:"Only events of these workflows."`
	ExecutionIDs      boundValues `json:"executionId,omitzero" doc:"Only events of these executions."`
	PrincipalIDs      boundValues `json:"principalId,omitzero" doc:"Only events in which one of these acted."`
}

// boundValues is one value, or a list of them. Unlike in a query, a comma divides nothing: a user's text must not widen a token.
type boundValues struct {
	given  bool
	values []string
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *boundValues) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	b.given = true
	if decoder.PeekKind() == '[' {
		return json.UnmarshalDecode(decoder, &b.values)
	}
	b.values = make([]string, 1)
	return json.UnmarshalDecode(decoder, &b.values[0])
}

// Schema implements huma.SchemaProvider.
func (boundValues) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{text, {Type: huma.TypeArray, Items: text}}}
}

func (b boundValues) check(field string, checkValue func(field, value string) error) error {
	isBlank := func(value string) bool { return strings.TrimSpace(value) == "" }
	if b.given && (len(b.values) == 0 || slices.ContainsFunc(b.values, isBlank)) {
		return problem.Empty(field, "leave the token unbound")
	}
	for _, value := range b.values {
		if err := checkValue(field, value); err != nil {
			return err
		}
	}
	return event.CheckFilterSize(field, b.values)
}

// streamBounds returns the filter in the body, or nil if that has none.
func (c *call) streamBounds() (*event.Filter, error) {
	if !c.hasBody() {
		return nil, nil
	}
	var b StreamBounds
	if err := c.decode(&b); err != nil {
		return nil, err
	}
	if !b.Types.given && !b.NamespacePrefixes.given && !b.Workflows.given && !b.ExecutionIDs.given && !b.PrincipalIDs.given {
		return nil, nil
	}
	filter := &event.Filter{
		Types: b.Types.values, NamespacePrefixes: b.NamespacePrefixes.values,
		Workflows: b.Workflows.values, ExecutionIDs: b.ExecutionIDs.values, PrincipalIDs: b.PrincipalIDs.values,
	}
	return filter, cmp.Or(
		b.Types.check("event", func(field, pattern string) error { return event.CheckPatterns(field, []string{pattern}) }),
		b.NamespacePrefixes.check("namespace_prefix", event.CheckText),
		b.Workflows.check("workflow", event.CheckName),
		b.ExecutionIDs.check("executionId", event.CheckName),
		b.PrincipalIDs.check("principalId", event.CheckText),
	)
}
