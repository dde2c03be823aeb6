package roster

import (
	"math/bits"
	"reflect"
	"time"
)

// sizeOf returns about the memory that a value takes, with all that it points to. It is for what was
// decoded from JSON, which has no cycles. It goes by reflection so that a new field can't be left out.
func sizeOf[T any](value *T) int64 { return referenced(reflect.ValueOf(value)) }

// referenced returns the bytes that lie behind v's pointers.
func referenced(v reflect.Value) (bytes int64) {
	switch v.Kind() {
	case reflect.String:
		return allocated(v.Len())
	case reflect.Pointer:
		if !v.IsNil() {
			bytes = allocated(int(v.Type().Elem().Size())) + referenced(v.Elem())
		}
	case reflect.Slice:
		bytes = allocated(v.Cap() * int(v.Type().Elem().Size()))
		if v.Type().Elem().Kind() != reflect.Uint8 {
			for i := range v.Len() {
				bytes += referenced(v.Index(i))
			}
		}
	case reflect.Struct:
		if v.Type() != reflect.TypeFor[time.Time]() { // whose location is shared
			for i := range v.NumField() {
				bytes += referenced(v.Field(i))
			}
		}
	case reflect.Map:
		const minSlots = 8
		slot := int(v.Type().Key().Size() + v.Type().Elem().Size())
		if !v.IsNil() {
			bytes = allocated(max(2*v.Len(), minSlots) * slot)
		}
		for key, value := range v.Seq2() {
			bytes += referenced(key) + referenced(value)
		}
	default:
	}
	return bytes
}

// allocated rounds up much as Go's allocator does: to 16 bytes, or to an eighth of the power of two below.
func allocated(bytes int) int64 {
	unit := max(16, 1<<bits.Len(uint(bytes))/16)
	return int64((bytes + unit - 1) / unit * unit)
}
