package released

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A direction says who writes a value. A rule that is added to an input refuses old clients, and
// one that is dropped from an output surprises them.
type direction int

const (
	input direction = iota
	output
)

// openAPIBreaks lists what today's document has lost of the released one, or newly demands. Prose may change.
func openAPIBreaks(released, today object) []string {
	c := &comparison{released: released, today: today, inProgress: map[referencePair]bool{}}
	c.contains("servers", each(released["servers"], "url"), each(today["servers"], "url"))
	c.entries("paths", released["paths"], today["paths"], c.pathItem(input, output))
	// The server sends a webhook's request, and reads its response.
	c.entries("webhooks", released["webhooks"], today["webhooks"], c.pathItem(output, input))

	was, is := asObject(released["components"]), asObject(today["components"])
	// Generated clients name their types after these. Each is compared where it is used, which gives its direction.
	c.entries("schemas", was["schemas"], is["schemas"], func(string, object, object) {})
	c.entries("securitySchemes", was["securitySchemes"], is["securitySchemes"], func(at string, was, is object) {
		c.same(at, was, is, "type", "scheme", "in", "name")
	})
	return c.breaks
}

type comparison struct {
	released, today object
	inProgress      map[referencePair]bool // ends the descent into a schema that refers to itself
	breaks          []string
}

type referencePair struct{ was, is string }

// A compareFunc compares the released and today's form of the part of the document that at names.
type compareFunc func(at string, was, is object)

func (c *comparison) report(at, format string, args ...any) {
	c.breaks = append(c.breaks, at+": "+fmt.Sprintf(format, args...))
}

// entries compares two maps of named parts, to which today may add.
func (c *comparison) entries(at string, was, is any, compare compareFunc) {
	for _, name := range slices.Sorted(maps.Keys(asObject(was))) {
		entry, found := asObject(is)[name]
		if !found {
			c.report(at, "lost %s", name)
			continue
		}
		compare(at+" "+name, asObject(asObject(was)[name]), asObject(entry))
	}
}

func (c *comparison) contains(at string, was, is []any) {
	for _, value := range missingFrom(is, was) {
		c.report(at, "lost %v", value)
	}
}

// same requires each keyword that the release had to have kept its value.
func (c *comparison) same(at string, was, is object, keywords ...string) {
	for _, keyword := range keywords {
		if was[keyword] != nil && !reflect.DeepEqual(was[keyword], is[keyword]) {
			c.report(at, "%s was %v, and is %v", keyword, was[keyword], is[keyword])
		}
	}
}

func (c *comparison) pathItem(request, response direction) compareFunc {
	operation := func(at string, was, is object) {
		c.same(at, was, is, "operationId")
		c.contains(at+" tags", asList(was["tags"]), asList(is["tags"]))
		c.contains(at+" security", security(c.released, was), security(c.today, is))
		c.parameters(at, parametersByName(was), parametersByName(is), request)
		c.value(request)(at+" body", asObject(was["requestBody"]), asObject(is["requestBody"]))
		c.entries(at+" responses", was["responses"], is["responses"], c.value(response))
	}
	return func(at string, was, is object) { c.entries(at, was, is, operation) }
}

func (c *comparison) parameters(at string, was, is object, d direction) {
	c.entries(at, was, is, c.value(d))
	for _, name := range slices.Sorted(maps.Keys(is)) {
		if d == input && was[name] == nil && asObject(is[name])["required"] == true {
			c.report(at, "now requires %s", name)
		}
	}
}

// value compares a parameter, a header, a body, a response or one of their media types.
func (c *comparison) value(d direction) compareFunc {
	return func(at string, was, is object) {
		wasRequired, isRequired := was["required"] == true, is["required"] == true
		if d == input && isRequired && !wasRequired {
			c.report(at, "is now required")
		}
		if d == output && wasRequired && !isRequired {
			c.report(at, "is now optional")
		}
		c.same(at, was, is, "style", "explode")
		c.entries(at+" headers", was["headers"], is["headers"], c.value(d))
		c.entries(at, was["content"], is["content"], c.value(d))
		if was["schema"] != nil {
			c.schema(d)(at, asObject(was["schema"]), asObject(is["schema"]))
		}
	}
}

func (c *comparison) schema(d direction) compareFunc {
	return func(at string, was, is object) {
		references := referencePair{reference(was), reference(is)}
		if references.was != "" {
			if c.inProgress[references] {
				return
			}
			c.inProgress[references] = true
			defer delete(c.inProgress, references)
		}
		was, is = resolve(c.released, was), resolve(c.today, is)

		c.same(at, was, is, "format", "default", "const")
		c.contains(at+" type", asList(was["type"]), asList(is["type"]))
		c.contains(at+" enum", asList(was["enum"]), asList(is["enum"]))
		if d == input {
			c.noNewRules(at, was, is)
		} else {
			c.noLostPromises(at, was, is)
		}

		c.entries(at, was["properties"], is["properties"], c.schema(d))
		for _, keyword := range []string{"items", "additionalProperties"} {
			if asObject(was[keyword]) != nil {
				c.schema(d)(at+" "+keyword, asObject(was[keyword]), asObject(is[keyword]))
			}
		}
		for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
			c.entries(at+" "+keyword, byPosition(was[keyword]), byPosition(is[keyword]), c.schema(d))
		}
	}
}

func (c *comparison) noNewRules(at string, was, is object) {
	for _, name := range missingFrom(asList(was["required"]), asList(is["required"])) {
		c.report(at, "now requires %v", name)
	}
	for _, keyword := range []string{"type", "enum", "const", "format", "oneOf", "anyOf", "allOf"} {
		if was[keyword] == nil && is[keyword] != nil {
			c.report(at, "gained %s %v", keyword, is[keyword])
		}
	}
	for _, keyword := range []string{"pattern", "multipleOf", "uniqueItems", "not"} {
		if is[keyword] != nil && !reflect.DeepEqual(was[keyword], is[keyword]) {
			c.report(at, "gained %s %v", keyword, is[keyword])
		}
	}
	if was["additionalProperties"] != false && is["additionalProperties"] == false {
		c.report(at, "now refuses other properties")
	}
	for _, keyword := range slices.Sorted(maps.Keys(is)) {
		if isTighter(keyword, was[keyword], is[keyword]) {
			c.report(at, "%s was %v, and is %v", keyword, was[keyword], is[keyword])
		}
	}
}

func isTighter(keyword string, was, is any) bool {
	before, wasBounded := was.(float64)
	after, _ := is.(float64)
	switch keyword {
	case "maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties":
		return !wasBounded || after < before
	case "minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties":
		return !wasBounded || after > before
	}
	return false
}

func (c *comparison) noLostPromises(at string, was, is object) {
	for _, name := range missingFrom(asList(is["required"]), asList(was["required"])) {
		c.report(at, "may now lack %v", name)
	}
	if was["type"] == nil {
		return
	}
	for _, added := range missingFrom(asList(was["type"]), asList(is["type"])) {
		c.report(at, "may now be %v", added)
	}
}

func security(document, operation object) []any {
	if operation["security"] != nil {
		return asList(operation["security"])
	}
	return asList(document["security"])
}

func parametersByName(operation object) object {
	named := object{}
	for _, parameter := range asList(operation["parameters"]) {
		named[fmt.Sprint(asObject(parameter)["in"], " parameter ", asObject(parameter)["name"])] = parameter
	}
	return named
}

func byPosition(list any) object {
	numbered := object{}
	for i, item := range asList(list) {
		numbered[fmt.Sprint(i)] = item
	}
	return numbered
}

func reference(schema object) string {
	target, _ := schema["$ref"].(string)
	return target
}

func resolve(document, schema object) object {
	name, found := strings.CutPrefix(reference(schema), "#/components/schemas/")
	if !found {
		return schema
	}
	return asObject(asObject(asObject(document["components"])["schemas"])[name])
}
