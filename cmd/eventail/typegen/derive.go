package typegen

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A deriver finds the shapes in one event type's schema.
type deriver struct {
	model *Model
	names names
	event *eventType
	known map[string]*shape
}

// derive returns the shape of the values that satisfy all of the schemas. place is their path in the data, for naming.
func (d *deriver) derive(place string, schemas ...*node) *shape {
	all := flatten(schemas)
	key := strings.Join(mapped(all, func(s *node) string { return s.Location }), " ")
	if known, ok := d.known[key]; ok {
		return known
	}
	d.known[key] = anything // for a list of itself, which has no name to refer to
	if len(all.properties()) == 0 && !all.has(isEnum) {
		inner := cmp.Or(place, "Variant")
		d.known[key] = union(mapped(all.alternatives(), func(s *node) *shape { return d.derive(inner, s) }))
	}
	if d.known[key] == anything {
		d.known[key] = d.deriveTypes(place, all, key)
	}
	return d.known[key]
}

func (d *deriver) deriveTypes(place string, all conjunction, key string) *shape {
	types, shapes := all.types(), []*shape{}
	if place == "" && len(types) > 1 {
		place = "Value" // the event's own name goes to the union
	}
	for _, name := range types {
		if name != "object" || len(all.properties()) == 0 {
			shapes = append(shapes, d.deriveUnnamed(place, all, name))
		} else {
			shapes = append(shapes, &shape{kind: isRecord, record: &record{name: d.nameFor(place, all), doc: all.doc()}})
		}
	}
	// The fields come last, so that they can refer to the whole.
	whole := union(shapes)
	d.known[key] = whole
	for _, s := range shapes {
		if s.kind == isRecord {
			d.fill(s.record, all)
		}
	}
	return whole
}

func (d *deriver) deriveUnnamed(place string, all conjunction, jsonType string) *shape {
	switch jsonType {
	case "null":
		return &shape{kind: isNull}
	case "boolean":
		return &shape{kind: isBoolean}
	case "integer":
		return &shape{kind: isInteger, exact: all.within(1<<53 - 1), huge: all.reachesPast(math.MaxInt64)}
	case "number":
		return &shape{kind: isNumber, exact: all.within(1<<53 - 1)}
	case "string":
		return &shape{kind: isText, choices: all.texts()}
	case "array":
		return compose(isList, d.derive(place+"Item", all.items()...))
	}
	return compose(isMap, d.derive(place+"Value", all.values()...))
}

var definition = regexp.MustCompile(`/(?:\$defs|definitions)/([^/]+)$`)

func (d *deriver) nameFor(place string, all conjunction) string {
	if place == "" {
		return d.event.name
	}
	if match := definition.FindStringSubmatch(all[0].Location); match != nil && len(all) == 1 {
		place = capitalize(match[1])
	}
	return d.names.claim(d.event.name+place, "%s")
}

func (d *deriver) fill(r *record, all conjunction) {
	properties, place := all.properties(), strings.TrimPrefix(r.name, d.event.name)
	// A property that only some alternatives have may be there, with any of their types.
	for _, alternative := range all.alternatives() {
		for name := range flatten([]*node{alternative}).properties() {
			if _, listed := properties[name]; !listed {
				properties[name] = nil
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		f := field{name: name, shape: d.derive(place+cmp.Or(capitalize(name), "Field"), properties[name]...), doc: conjunction(properties[name]).doc()}
		f.required = all.has(func(s *node) bool { return slices.Contains(s.Required, name) })
		r.fields = append(r.fields, f)
	}
	r.order = len(d.model.records)
	d.model.records = append(d.model.records, r)
}
