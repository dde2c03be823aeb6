package released

import (
	"reflect"
	"slices"
)

type object = map[string]any

// asObject returns nil for anything but an object.
func asObject(value any) object {
	converted, _ := value.(object)
	return converted
}

// asList takes a single value as a list of one, as JSON Schema's "type" does.
func asList(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}

// each returns one field of each object in a list.
func each(list any, field string) (values []any) {
	for _, item := range asList(list) {
		values = append(values, asObject(item)[field])
	}
	return values
}

// missingFrom returns those of wanted that the list lacks.
func missingFrom(list, wanted []any) []any {
	return slices.DeleteFunc(slices.Clone(wanted), func(value any) bool {
		return slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, value) })
	})
}
