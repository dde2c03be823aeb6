package event

import "bytes"

const (
	// dataField is the last field of every event. No text before it can hold these bytes, since its quotes would be escaped.
	dataField = `,"data":`
	// erasedEnd ends no other event: data is one whole JSON value, so an object that ends alike is followed by a second brace.
	erasedEnd = dataField + `null,"erased":true}`
)

// IsErased reports whether the event's data has been erased.
func (e *Event) IsErased() bool { return bytes.HasSuffix(e.JSON, []byte(erasedEnd)) }

// Erased returns the event without its data. All else is spelled as it was.
func (e *Event) Erased() Event {
	envelope, _, _ := bytes.Cut(e.JSON, []byte(dataField))
	return Event{ID: e.ID, Meta: e.Meta, JSON: append(bytes.Clone(envelope), erasedEnd...)}
}
