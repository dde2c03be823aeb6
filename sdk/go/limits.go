package eventail

import (
	"encoding/json"
	"math"
)

// NoLimit clears a limit, in a [LimitsChange].
const NoLimit = math.MaxInt

// Limits bound what an organization or a principal may use. A nil field is no limit.
type Limits struct {
	Subscriptions     *int `json:"subscriptions,omitzero"` // those that are switched off count, until they are purged
	Streams           *int `json:"streams,omitzero"`
	RequestsPerSecond *int `json:"requestsPerSecond,omitzero"`
	EventsPerSecond   *int `json:"eventsPerSecond,omitzero"`
}

// A LimitsChange leaves its nil fields as they are. new(NoLimit) clears one, and new(0) allows none.
type LimitsChange Limits

// MarshalJSON spells NoLimit as null, which is how the API clears a limit.
func (c LimitsChange) MarshalJSON() ([]byte, error) {
	given := map[string]*int{}
	for name, limit := range map[string]*int{
		"subscriptions": c.Subscriptions, "streams": c.Streams, "requestsPerSecond": c.RequestsPerSecond, "eventsPerSecond": c.EventsPerSecond,
	} {
		switch {
		case limit == nil:
		case *limit == NoLimit:
			given[name] = nil
		default:
			given[name] = limit
		}
	}
	return json.Marshal(given)
}
