package typegen

import (
	"encoding/json"
	"regexp"
	"strings"
)

var (
	tsPlainKey = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)
	// tsInert keeps text from closing its comment, or from being a tag such as @ts-ignore.
	tsInert = strings.NewReplacer("*/", `*\/`, "@", `\@`)
)

// TypeScript returns a module with a type for each event's data, and the map Events for the SDK's type parameter.
func (m *Model) TypeScript() []byte {
	var f source
	f.line("// %s\n", header)
	f.line("/**\n * Each event type's data, as in `new Eventail<Events>()` and `verify<Events>(…)`.")
	f.line(" * An erased event's is null, which `Erasable<Events>` allows for.\n */\nexport interface Events {")
	for _, e := range m.events {
		doc := tsInert.Replace(oneLine(e.doc))
		if e.obsolete {
			doc = strings.TrimSpace(doc + " @deprecated")
		}
		f.line("%s  %s: %s;", tsComment("  ", doc), tsText(e.wire), e.name)
	}
	f.line("}")
	for _, e := range m.events {
		if !e.isRecord() {
			f.line("\nexport type %s = %s;", e.name, tsType(e.data))
		}
	}
	for _, r := range m.records {
		f.line("\n%sexport interface %s {", tsComment("", tsInert.Replace(oneLine(r.doc))), r.name)
		for _, field := range r.fields {
			key := field.name
			if !tsPlainKey.MatchString(key) {
				key = tsText(key)
			}
			if !field.required {
				key += "?"
			}
			f.line("%s  %s: %s;", tsComment("  ", tsInert.Replace(oneLine(field.doc))), key, tsType(field.shape))
		}
		f.line("}")
	}
	return []byte(f.String())
}

func tsComment(indent, doc string) string {
	if doc == "" {
		return ""
	}
	return indent + "/** " + doc + " */\n"
}

func tsText(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func tsType(s *shape) string { return strings.Join(tsAlternatives(s), " | ") }

func tsAlternatives(s *shape) (alternatives []string) {
	switch s.kind {
	case isNull:
		return []string{"null"}
	case isBoolean:
		return []string{"boolean"}
	case isInteger, isNumber:
		if s.exact {
			return []string{"number"}
		}
		return []string{"number", "bigint"} // as the SDK reads a large integer
	case isText:
		if len(s.choices) == 0 {
			return []string{"string"}
		}
		return distinct(mapped(s.choices, tsText))
	case isList:
		item := tsAlternatives(s.parts[0])
		if len(item) > 1 {
			return []string{"(" + strings.Join(item, " | ") + ")[]"}
		}
		return []string{item[0] + "[]"}
	case isMap:
		return []string{"Record<string, " + tsType(s.parts[0]) + ">"}
	case isRecord:
		return []string{s.record.name}
	case isUnion:
		for _, part := range s.parts {
			alternatives = append(alternatives, tsAlternatives(part)...)
		}
		return distinct(alternatives)
	}
	return []string{"unknown"}
}
