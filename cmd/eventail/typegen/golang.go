package typegen

import (
	"cmp"
	"fmt"
	"go/format"
	"go/token"
	"regexp"
	"slices"
)

const goAnything = "json.RawMessage"

// goTagName matches the names that encoding/json takes in a struct tag.
var goTagName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+./:;<=>?@\[\]^_{|}~ -]+$`)

type goFile struct {
	source
	usesJSON bool
}

// Go returns a file of that package: a constant and a type for each event, and Types to decode them.
func (m *Model) Go(packageName string) ([]byte, error) {
	if !token.IsIdentifier(packageName) || packageName == "_" {
		return nil, fmt.Errorf("%q is not a name for a Go package", packageName)
	}
	var body, file goFile
	body.line("// The names of the event types.\nconst (")
	for _, e := range m.events {
		body.comment(e.constant(), e.doc)
		if e.obsolete {
			body.line("//\n// Deprecated: the catalog no longer lists it as active.")
		}
		body.line("%s = %q", e.constant(), e.wire)
	}
	body.line(")\n\n// Types decodes an event's data into the type of the same name, or gives eventail.Erased for an erased event.\nvar Types = eventail.Types{")
	for _, e := range m.events {
		body.line("%s: eventail.As[%s],", e.constant(), e.name)
	}
	body.line("}")
	for _, e := range m.events {
		if !e.isRecord() {
			body.line("\ntype %s = %s", e.name, body.typeOf(e.data))
		}
	}
	for _, r := range m.records {
		body.record(r)
	}

	file.line("// %s\n\npackage %s\n\nimport (", header, packageName)
	if body.usesJSON {
		file.line("%q\n", "encoding/json")
	}
	file.line("eventail %q\n)\n\n%s", "github.com/eventail-dev/eventail/sdk/go", body.String())
	return format.Source([]byte(file.String()))
}

// comment begins with a name, so that no text can make it a directive.
func (f *goFile) comment(name, doc string) {
	doc = oneLine(doc)
	if doc != "" {
		f.line("// %s: %s", name, doc)
	}
}

func (f *goFile) record(r *record) {
	f.line("")
	f.comment(r.name, r.doc)
	f.line("type %s struct {", r.name)
	taken := newNames()
	for _, field := range r.fields {
		if !goTagName.MatchString(field.name) {
			f.line("// No struct tag can name the property %+q.", field.name)
			continue
		}
		name := taken.claim(identifier(field.name), "%s")
		tag := field.name
		goType := f.typeOf(field.shape)
		if !field.required {
			tag += ",omitzero"
		} else if tag == "-" {
			tag += ","
		}
		if !field.required || field.shape.isAhead(r.order) {
			goType = nillable(goType) // or a struct could contain itself
		}
		f.comment(name, field.doc)
		f.line("%s %s `json:\"%s\"`", name, goType, tag)
	}
	f.line("}")
}

func (f *goFile) typeOf(s *shape) string {
	name := goType(s)
	f.usesJSON = f.usesJSON || fromJSON.MatchString(name)
	return name
}

var (
	fromJSON = regexp.MustCompile(`\bjson\.`)
	hasNil   = regexp.MustCompile(`^(\*|\[\]|map\[|json\.RawMessage)`)
)

func goType(s *shape) string {
	switch s.kind {
	case isBoolean:
		return "bool"
	case isInteger, isNumber:
		if s.kind == isInteger && !s.huge {
			return "int64"
		}
		return "json.Number"
	case isText:
		return "string"
	case isList:
		return "[]" + goType(s.parts[0])
	case isMap:
		return "map[string]" + goType(s.parts[0])
	case isRecord:
		return s.record.name
	case isUnion:
		return cmp.Or(goUnion(s.parts), goAnything)
	}
	return goAnything
}

// goUnion returns the one type that holds all of the alternatives, if there is one.
func goUnion(alternatives []*shape) string {
	values := slices.DeleteFunc(slices.Clone(alternatives), func(s *shape) bool { return s.kind == isNull })
	types := distinct(mapped(values, goType))
	switch {
	case len(types) != 1:
		return ""
	case len(values) < len(alternatives):
		return nillable(types[0])
	default:
		return types[0]
	}
}

func nillable(goType string) string {
	if hasNil.MatchString(goType) {
		return goType
	}
	return "*" + goType
}
