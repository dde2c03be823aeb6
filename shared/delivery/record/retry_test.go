package record_test

import (
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/destination"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestThePolicyDecidesWhatFollowsAnAttempt(t *testing.T) {
	policy := record.Policy{Schedule: []time.Duration{10 * time.Second, time.Minute}}
	retryIn := func(wait time.Duration) record.Decision {
		return record.Decision{Status: record.Pending, RetryAt: noon.Add(wait)}
	}
	accepted := destination.Outcome{Verdict: destination.Accepted}
	for _, test := range []struct {
		name    string
		step    int
		outcome destination.Outcome
		want    record.Decision
	}{
		{"a success", 0, accepted, record.Decision{Status: record.Succeeded}},
		{"a success at the last attempt", 2, accepted, record.Decision{Status: record.Succeeded}},
		{"the first failure", 0, destination.Outcome{}, retryIn(11 * time.Second)},
		{"the second failure", 1, destination.Outcome{}, retryIn(66 * time.Second)},
		{"the last failure", 2, destination.Outcome{}, record.Decision{Status: record.Failed, Reason: "retries_exhausted"}},
		{"a step from a longer schedule", 7, destination.Outcome{}, record.Decision{Status: record.Failed, Reason: "retries_exhausted"}},
		{"a longer wait is asked for", 0, destination.Outcome{RetryAfter: time.Hour}, retryIn(time.Hour)},
		{"a shorter wait is asked for", 0, destination.Outcome{RetryAfter: time.Second}, retryIn(11 * time.Second)},
	} {
		fullJitter := func(limit time.Duration) time.Duration { return limit }
		if got := policy.Decide(test.step, &test.outcome, noon, fullJitter); got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}
