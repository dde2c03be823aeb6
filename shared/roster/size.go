package roster

import (
	"math/bits"
	"reflect"
	"time"
)

// SizeOf returns about the memory that a value takes, with all that it points to. It goes
// by reflection, so that a new field can't be left out. Nobody may change the value meanwhile.
func SizeOf[T any](value *T) int64 { return counted{}.behind(reflect.ValueOf(value)) }

// sizeOfDecoded is quicker than SizeOf, and is for a value that came from JSON, in which no two parts are one.
func sizeOfDecoded[T any](value *T) int64 { return counted(nil).behind(reflect.ValueOf(value)) }

// counted is the addresses that have been counted, unless it is nil.
type counted map[uintptr]bool

// behind returns the bytes that lie behind v's pointers.
func (c counted) behind(v reflect.Value) (bytes int64) {
	switch v.Kind() {
	case reflect.String:
		return allocated(v.Len())
	case reflect.Pointer:
		if c.isNew(v) {
			bytes = c.whole(v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			bytes = c.whole(v.Elem())
		}
	case reflect.Slice:
		if c.isNew(v) {
			bytes = allocated(v.Cap()*int(v.Type().Elem().Size())) + c.behindElements(v)
		}
	case reflect.Map:
		if c.isNew(v) {
			bytes = c.behindMap(v)
		}
	case reflect.Struct:
		if v.Type() != reflect.TypeFor[time.Time]() { // whose location is shared
			for i := range v.NumField() {
				bytes += c.behind(v.Field(i))
			}
		}
	default:
	}
	return bytes
}

func (c counted) whole(v reflect.Value) int64 { return allocated(int(v.Type().Size())) + c.behind(v) }

func (c counted) behindElements(slice reflect.Value) (bytes int64) {
	if slice.Type().Elem().Kind() <= reflect.Complex128 { // booleans and numbers
		return 0
	}
	for i := range slice.Len() {
		bytes += c.behind(slice.Index(i))
	}
	return bytes
}

func (c counted) behindMap(m reflect.Value) int64 {
	const header, minSlots = 48, 8
	slot := int(m.Type().Key().Size() + m.Type().Elem().Size())
	bytes := header + allocated(max(2*m.Len(), minSlots)*slot)
	for key, value := range m.Seq2() {
		bytes += c.behind(key) + c.behind(value)
	}
	return bytes
}

func (c counted) isNew(v reflect.Value) bool {
	if v.IsNil() || c[v.Pointer()] {
		return false
	}
	if c != nil {
		c[v.Pointer()] = true
	}
	return true
}

// allocated rounds up much as Go's allocator does: to 16 bytes, or to an eighth of the power of two below.
func allocated(bytes int) int64 {
	unit := max(16, 1<<bits.Len(uint(bytes))/16)
	return int64((bytes + unit - 1) / unit * unit)
}
