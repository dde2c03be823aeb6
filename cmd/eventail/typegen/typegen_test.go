package typegen_test

import (
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/cmd/eventail/catalogfile"
	"github.com/eventail-dev/eventail/cmd/eventail/typegen"
	"github.com/eventail-dev/eventail/shared/catalog"
)

const root = "../../.."

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func modelOf(t *testing.T, file string) *typegen.Model {
	types := must(catalogfile.Read(strings.NewReader(file)))(t)
	return must(typegen.New(slices.Concat(types, catalog.BuiltIn(time.Time{}))))(t)
}

// everything is the sample catalog, and schemas that are hard to express or that try to break out of their place.
func everything(t *testing.T) *typegen.Model {
	return modelOf(t, string(must(os.ReadFile(root+"/events/catalog.json"))(t))+string(must(os.ReadFile("testdata/awkward.json"))(t)))
}

func TestAPropertysTypeInEachLanguage(t *testing.T) {
	for schema, want := range map[string][3]string{
		`{}`:                 {"json.RawMessage", "unknown", "Any"},
		`{"type":"boolean"}`: {"bool", "boolean", "bool"},
		`{"type":"integer"}`: {"int64", "number | bigint", "int"},
		`{"type":"integer","minimum":0,"maximum":9007199254740991}`:     {"int64", "number", "int"},
		`{"type":"integer","minimum":0,"maximum":9007199254740992}`:     {"int64", "number | bigint", "int"},
		`{"type":"integer","minimum":0,"maximum":18446744073709551615}`: {"json.Number", "number | bigint", "int"},
		`{"type":"number"}`:                                             {"json.Number", "number | bigint", "float"},
		`{"enum":[1,2]}`:                                                {"int64", "number", "int"},
		`{"enum":[null,"a","b"]}`:                                       {"*string", `"a" | "b" | null`, `Literal["a", "b"] | None`},
		`{"anyOf":[{"const":"a"},{"const":"b"}]}`:                       {"string", `"a" | "b"`, `Literal["a"] | Literal["b"]`},
		`{"type":"string","anyOf":[{"minLength":1}]}`:                   {"string", "string", "str"},
		`{"items":{"type":["boolean","string"]}}`:                       {"[]json.RawMessage", "(boolean | string)[]", "list[bool | str]"},
		`{"prefixItems":[{}],"items":{"type":"string"},"type":"array"}`: {"[]json.RawMessage", "unknown[]", "list[Any]"},
		`{"additionalProperties":{"type":"string"}}`:                    {"map[string]string", "Record<string, string>", "dict[str, str]"},
		`{"allOf":[{"type":"number"},{"type":"integer"}]}`:              {"int64", "number | bigint", "int"},
		`{"properties":{"b":{}}}`:                                       {"EA", "EA", "EA"},
		`{"$ref":"#"}`:                                                  {"*E", "E", `"E"`},
	} {
		m := modelOf(t, `{"type":"e","schema":{"required":["a"],"properties":{"a":`+schema+`}}}`)
		for line, code := range map[string][]byte{
			"\tA " + want[0] + " `": must(m.Go("events"))(t), "  a: " + want[1] + ";\n": m.TypeScript(), "    a: " + want[2] + "\n": m.Python(),
		} {
			if !strings.Contains(string(code), line) {
				t.Errorf("%s: want %q in\n%s", schema, line, code)
			}
		}
	}
}

func TestASchemasTextIsNeverGoCode(t *testing.T) {
	code := must(everything(t).Go("events"))(t)
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(code)), code, nil, scanner.ScanComments)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		if text == "INJECTED" || strings.HasPrefix(text, "//go:") || strings.HasPrefix(text, "// +build") {
			t.Errorf("the code has %s", text)
		}
	}
	if _, err := everything(t).Go("a\nimport"); err == nil {
		t.Error("a package's name was not checked")
	}
}

func TestATypeThatDoublesAtEachStepStaysShort(t *testing.T) {
	var definitions string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		definitions += fmt.Sprintf(`"d%d":{"anyOf":[{"items":%s},{"additionalProperties":%[2]s}]},`, i, next)
	}
	m := modelOf(t, `{"type":"e","schema":{"$ref":"#/$defs/d0","$defs":{`+definitions+`"d40":{"type":"string"}}}}`)
	if size := len(m.TypeScript()) + len(m.Python()); size > 20_000 {
		t.Errorf("the code is %d bytes long", size)
	}
}

func TestPythonsErasableUnionTakesNoTypesName(t *testing.T) {
	code := string(modelOf(t, `{"type":"erasable"}`).Python())
	for _, want := range []string{"class ErasableEvent(eventail.Envelope):", "ErasableEvent_2: TypeAlias = Event | "} {
		if !strings.Contains(code, want) {
			t.Errorf("want %q in\n%s", want, code)
		}
	}
}
