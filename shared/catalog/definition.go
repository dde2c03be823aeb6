package catalog

import (
	"bytes"
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/schema"
)

// The statuses. Only Retired changes what the service does.
const (
	Active     = "active"
	Deprecated = "deprecated"
	Retired    = "retired"
)

const maxDescriptionLength = 1000

// A Definition is what a client says about an event type.
type Definition struct {
	Description string         `json:"description,omitempty" maxLength:"1000"`
	Status      string         `json:"status,omitempty" enum:"active,deprecated,retired" doc:"The default is active. A retired type can't be published or newly subscribed to."`
	Schema      jsontext.Value `json:"schema,omitempty" doc:"A JSON Schema that data must satisfy, with no $ref to another document."`
}

// A Type is an entry of the catalog.
type Type struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Status      string `json:"status"`
	// Schema, unless empty, is compact JSON. It is stored as text, so it comes back as it was spelled.
	Schema    string    `json:"schema,omitempty"`
	BuiltIn   bool      `json:"-"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// NewType returns the type that a definition describes, or a problem that names what is wrong with it.
func NewType(name string, definition Definition) (*Type, error) {
	t := &Type{Name: name, Description: definition.Description, Status: cmp.Or(definition.Status, Active)}
	if err := event.CheckType(name); err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(t.Description) > maxDescriptionLength {
		return nil, problem.Field("description", "may be up to %d characters long", maxDescriptionLength)
	}
	if !slices.Contains([]string{Active, Deprecated, Retired}, t.Status) {
		return nil, problem.Field("status", "must be %s, %s or %s, not %s", Active, Deprecated, Retired, problem.Quote(t.Status))
	}
	text := jsontext.Value(bytes.Clone(definition.Schema))
	if len(text) > 0 && text.Kind() != 'n' {
		if err := text.Compact(); err != nil {
			return nil, problem.Field("schema", "is not valid JSON: %v", err)
		}
		t.Schema = string(text)
	}
	_, err := t.Compiled()
	return t, err
}

// Compiled returns the type's schema, which is nil if it has none.
func (t *Type) Compiled() (*schema.Schema, error) {
	if t.Schema == "" {
		return nil, nil
	}
	return schema.Compile([]byte(t.Schema))
}

// ETag names this version of the type. That of nil is etag.Absent.
func (t *Type) ETag() etag.Tag {
	if t == nil {
		return etag.Absent
	}
	return etag.Of(t.Name, t.Description, t.Status, t.Schema, t.UpdatedAt)
}

func (t *Type) sameDefinition(other *Type) bool {
	return t.Description == other.Description && t.Status == other.Status && t.Schema == other.Schema
}

func (t *Type) size() int { return len(t.Name) + len(t.Description) + len(t.Schema) }
