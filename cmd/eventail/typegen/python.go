package typegen

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	pyPlainKey = regexp.MustCompile(`^[a-z]\w*$`)
	// pyUnfit can't be attributes of a class: keywords, and the built-in types that annotations use.
	pyUnfit = strings.Fields(`and as assert async await break class continue def del elif else except finally for from global
		if import in is lambda nonlocal not or pass raise return try while with yield bool dict float int list str`)
)

type pyFile struct {
	source
	// typing has the names to import from that module.
	typing map[string]bool
}

// Python returns a module with a TypedDict for each event and its data, and the union Event for the SDK's type parameter.
func (m *Model) Python() []byte {
	body := pyFile{typing: map[string]bool{}}
	for _, r := range m.records {
		body.record(r)
	}
	for _, e := range m.events {
		if !e.isRecord() {
			body.line("\n\n%s: %s = %s", e.name, body.use("TypeAlias"), body.typeOf(e.data, len(m.records)))
		}
		body.line("\n\nclass %s(eventail.Envelope):", e.envelope())
		if e.obsolete {
			body.docstring("Deprecated. " + e.doc)
		} else {
			body.docstring(e.doc)
		}
		body.line("    type: %s[%s]\n    data: %s", body.use("Literal"), pyText(e.wire), e.name)
	}
	body.line("\n\nEvent: %s = (\n    %s\n)", body.use("TypeAlias"), strings.Join(mapped(m.events, (*eventType).envelope), "\n    | "))
	body.line(`"""Any event of the catalog, as in eventail.Client[Event]() and eventail.Verifier[Event](secret)."""`)
	wires := mapped(m.events, func(e *eventType) string { return pyText(e.wire) })
	body.line("\n%s: TypeAlias = Event | eventail.ErasedEvent[\n    Literal[\n        %s,\n    ]\n]", m.pyErasable(), strings.Join(wires, ",\n        "))
	body.line(`"""In place of Event, for a reader that may meet erased events: any data may be None."""`)

	var file source
	file.line("# %s\n\nfrom typing import %s\n\nimport eventail", header, strings.Join(slices.Sorted(maps.Keys(body.typing)), ", "))
	return []byte(file.String() + body.String())
}

// pyErasable names the union that allows for erased events. It is named last, so it takes no name that a catalog's type has had.
func (m *Model) pyErasable() string {
	taken := newNames(mapped(m.records, func(r *record) string { return r.name })...)
	for _, e := range m.events {
		taken[e.name], taken[e.envelope()] = true, true
	}
	return taken.claim("ErasableEvent", "%s")
}

func (f *pyFile) use(name string) string {
	f.typing[name] = true
	return name
}

// docstring is no comment, since a comment can speak to the interpreter and to type checkers.
func (f *pyFile) docstring(doc string) {
	doc = oneLine(doc)
	if doc != "" {
		f.line(`    ""%s""`, strconv.Quote(doc))
	}
}

func (f *pyFile) record(r *record) {
	annotation := func(field field) string {
		if field.required {
			return f.typeOf(field.shape, r.order)
		}
		return f.use("NotRequired") + "[" + f.typeOf(field.shape, r.order) + "]"
	}
	if slices.ContainsFunc(r.fields, func(f field) bool { return !pyPlainKey.MatchString(f.name) || slices.Contains(pyUnfit, f.name) }) {
		f.line("\n\n%s = %s(\n    %[1]q,\n    {", r.name, f.use("TypedDict"))
		for _, field := range r.fields {
			f.line("        %s: %s,", pyText(field.name), annotation(field))
		}
		f.line("    },\n)")
		return
	}
	f.line("\n\nclass %s(%s):", r.name, f.use("TypedDict"))
	f.docstring(r.doc)
	for _, field := range r.fields {
		f.line("    %s: %s", field.name, annotation(field))
		f.docstring(field.doc)
	}
}

// pyText relies on Python reading every escape that Go writes for valid UTF-8.
func pyText(text string) string { return strconv.QuoteToASCII(text) }

// typeOf spells a shape in a declaration that follows the records before order.
func (f *pyFile) typeOf(s *shape, order int) string {
	switch s.kind {
	case isNull:
		return "None"
	case isBoolean:
		return "bool"
	case isInteger:
		return "int"
	case isNumber:
		return "float"
	case isText:
		if len(s.choices) == 0 {
			return "str"
		}
		return f.use("Literal") + "[" + strings.Join(distinct(mapped(s.choices, pyText)), ", ") + "]"
	case isList:
		return "list[" + f.typeOf(s.parts[0], order) + "]"
	case isMap:
		return "dict[str, " + f.typeOf(s.parts[0], order) + "]"
	case isRecord:
		if s.isAhead(order) {
			return pyText(s.record.name)
		}
		return s.record.name
	case isUnion:
		alternatives := distinct(mapped(s.parts, func(part *shape) string { return f.typeOf(part, order) }))
		if s.isAhead(order) { // a name in quotes can't take the | operator
			return f.use("Union") + "[" + strings.Join(alternatives, ", ") + "]"
		}
		return strings.Join(alternatives, " | ")
	}
	return f.use("Any")
}
