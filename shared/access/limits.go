package access

import (
	"github.com/eventail-dev/eventail/shared/jsonbody"
	"github.com/eventail-dev/eventail/shared/problem"
)

const maxLimit = 1_000_000_000

// Limits bound what an organization or a principal may use. A nil field is no limit.
type Limits struct {
	Subscriptions     *int `json:"subscriptions,omitzero" nullable:"false" doc:"The most subscriptions, counting those that are switched off until they are purged."`
	Streams           *int `json:"streams,omitzero" nullable:"false" doc:"The most open streams."`
	RequestsPerSecond *int `json:"requestsPerSecond,omitzero" nullable:"false" doc:"The most requests in a second."`
	EventsPerSecond   *int `json:"eventsPerSecond,omitzero" nullable:"false" doc:"The most events published in a second."`
}

// A LimitsChange sets some limits, clears those that are null, and keeps the rest.
type LimitsChange struct {
	Subscriptions     jsonbody.Field[*int] `json:"subscriptions,omitzero" doc:"0 allows none, and null clears the limit."`
	Streams           jsonbody.Field[*int] `json:"streams,omitzero" doc:"0 allows none, and null clears the limit."`
	RequestsPerSecond jsonbody.Field[*int] `json:"requestsPerSecond,omitzero" doc:"1 or more. Null clears the limit."`
	EventsPerSecond   jsonbody.Field[*int] `json:"eventsPerSecond,omitzero" doc:"1 or more. Null clears the limit."`
}

// ClearLimits returns the change that leaves no limit.
func ClearLimits() LimitsChange {
	none := jsonbody.Set[*int](nil)
	return LimitsChange{none, none, none, none}
}

// limitKinds describes the limits, in the order of Limits.fields and LimitsChange.fields.
// A rate can't be 0, because no Retry-After would be true of it.
var limitKinds = [...]struct {
	name  string
	least int
}{{"subscriptions", 0}, {"streams", 0}, {"requestsPerSecond", 1}, {"eventsPerSecond", 1}}

func (l *Limits) fields() [len(limitKinds)]**int {
	return [...]**int{&l.Subscriptions, &l.Streams, &l.RequestsPerSecond, &l.EventsPerSecond}
}

func (c *LimitsChange) fields() [len(limitKinds)]jsonbody.Field[*int] {
	return [...]jsonbody.Field[*int]{c.Subscriptions, c.Streams, c.RequestsPerSecond, c.EventsPerSecond}
}

func (c *LimitsChange) check() error {
	for i, field := range c.fields() {
		kind := limitKinds[i]
		if field.Value != nil && (*field.Value < kind.least || *field.Value > maxLimit) {
			return problem.Field("limits."+kind.name, "must be from %d to %d, or null for no limit", kind.least, maxLimit)
		}
	}
	return nil
}

func (l Limits) none() bool { return l == Limits{} }

func looser(a, b *int) bool { return b != nil && (a == nil || *a > *b) }

// within returns the tighter of each pair of limits.
func (l Limits) within(other Limits) Limits {
	for i, field := range l.fields() {
		bound := *other.fields()[i]
		if looser(*field, bound) {
			*field = bound
		}
	}
	return l
}

// changeLimits applies a change, unless it sets a limit that is looser than the caller's own.
// A value that is given as it stands sets nothing, so a record can be sent back as it was read.
func (c *Caller) changeLimits(limits Limits, change LimitsChange) (Limits, error) {
	for i, given := range change.fields() {
		field, own := limits.fields()[i], *c.Limits.fields()[i]
		differs := looser(given.Value, *field) || looser(*field, given.Value)
		if given.Given && differs && looser(given.Value, own) {
			return Limits{}, problem.New(problem.CodeForbidden, "exceeds_caller",
				"limits.%s: can't be looser than this key's own limit of %d", limitKinds[i].name, *own)
		}
		given.ApplyTo(field)
	}
	return limits, nil
}

// checkMayActWith refuses a caller with these limits the use of a principal whose limits would take it past them.
func (l Limits) checkMayActWith(limits Limits) error {
	for i, field := range limits.fields() {
		own := *l.fields()[i]
		if looser(*field, own) {
			return problem.New(problem.CodeForbidden, "exceeds_caller",
				"limits.%s: the principal's is looser than this key's own limit of %d", limitKinds[i].name, *own)
		}
	}
	return nil
}
