package eventfile

import "bytes"

// asDraft drops the id and recordedAt of an event that Eventail wrote out, so that it can be published anew. Any other
// id stays, to be refused: it is the user's own, and would be lost. The object is valid and compact.
// It also reports whether the event was written out after its erasure.
func asDraft(object []byte) (draft []byte, erased bool, err error) {
	if !bytes.Contains(object, []byte(`"recordedAt":`)) {
		return object, false, nil
	}
	all, err := members(object)
	if err != nil {
		return nil, false, err
	}
	var kept [][]byte
	hasID, hasTime := false, false
	for _, member := range all {
		switch {
		case bytes.HasPrefix(member, []byte(`"id":"evt_`)):
			hasID = true
		case bytes.HasPrefix(member, []byte(`"recordedAt":`)):
			hasTime = true
		case string(member) == `"erased":true`:
			erased = true
		default:
			kept = append(kept, member)
		}
	}
	if !hasID || !hasTime {
		return object, false, nil
	}
	return objectOf(kept), erased, nil
}
