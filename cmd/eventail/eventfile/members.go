package eventfile

import (
	"bytes"
	"slices"
)

// members splits a compact JSON object into its `"name":value` pairs, byte for byte.
func members(object []byte) (all [][]byte, err error) {
	decoder := newDecoder(bytes.NewBuffer(object))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != '}' {
		start := decoder.InputOffset()
		for range 2 { // the name and the value
			if err := decoder.SkipValue(); err != nil {
				return nil, err
			}
		}
		all = append(all, bytes.TrimPrefix(object[start:decoder.InputOffset()], []byte(",")))
	}
	return all, nil
}

// objectOf undoes members.
func objectOf(members [][]byte) []byte {
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
