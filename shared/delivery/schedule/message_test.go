package schedule

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/subscription"
)

var (
	to   = subscription.Key{Org: "o", ID: "s"}
	noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	task = record.Task{EventID: "e", EventType: "a"}
)

func with(m Message, change func(*Message)) Message {
	change(&m)
	return m
}

// The bodies are the released format.
func TestEachKindOfMessageKeepsItsFormat(t *testing.T) {
	const head = `{"v":1,"org":"o","subscription":"s"`
	retry := record.Task{EventID: "e", EventType: "a", AttemptID: record.AttemptID{Round: "r", Step: 2}, Recovering: true}
	for _, test := range []struct {
		message Message
		kind    Kind
		body    string
	}{
		{Attempt(to, task), KindAttempt, head + `,"tasks":[{"event":"e","type":"a"}]}`},
		{
			with(Attempt(to, retry), func(m *Message) { m.Deferrals, m.Reservation = 3, flow.Reservation{Rate: 2, At: noon} }), KindAttempt,
			head + `,"tasks":[{"event":"e","type":"a","round":"r","step":2,"recover":true}],"waits":3,"ticket":{"rate":2,"at":"2026-03-01T12:00:00Z"}}`,
		},
		{Wake(to, noon), KindWake, head + `,"wake":true,"alarm":"2026-03-01T12:00:00Z"}`},
		{with(Wake(to, time.Time{}), func(m *Message) { m.Tasks = []record.Task{task} }), KindWake, head + `,"tasks":[{"event":"e","type":"a"}],"wake":true}`},
		{ForRange(subscription.Key{Org: "o"}, Range{Through: 2}), KindRedispatch, `{"v":1,"org":"o","subscription":"","scan":{"after":0,"through":2}}`},
		{ForRange(to, Range{Round: "r"}), KindRecover, head + `,"scan":{"after":0,"through":0,"round":"r"}}`},
		{Announce(to), KindAnnounce, head + `}`},
	} {
		if got := test.message.encode().Body; got != test.body {
			t.Errorf("encoded %s, want %s", got, test.body)
		}
		decoded, err := Decode(test.body)
		if diff := cmp.Diff(test.message, decoded); err != nil || diff != "" || decoded.Kind() != test.kind {
			t.Errorf("%s: got kind %d (%v), want %d (-want +got):\n%s", test.body, decoded.Kind(), err, test.kind, diff)
		}
	}
}

func TestAMessageOfAnotherFormatIsRefused(t *testing.T) {
	tooLong := Attempt(to, slices.Repeat([]record.Task{task}, 11)...)
	for _, body := range []string{`{`, `{"v":2,"org":"o","subscription":"s"}`, `{"v":1,"subscription":"s"}`, `{"v":1,"org":"o"}`, tooLong.encode().Body} {
		if _, err := Decode(body); err == nil {
			t.Errorf("%s was accepted", body)
		}
	}
}

func TestOnlyMessagesThatFlowControlTreatsAlikeAreMerged(t *testing.T) {
	tasks := func(n int) Message { return Attempt(to, slices.Repeat([]record.Task{task}, n)...) }
	for name, test := range map[string]struct {
		other     Message
		wantTasks int
		merged    bool
	}{
		"up to ten tasks": {tasks(8), 10, true},
		"an announcement": {Announce(to), 2, true},
		"eleven tasks":    {tasks(9), 2, false},
		"a wake":          {Wake(to, noon), 2, false},
		"a range":         {ForRange(to, Range{Through: 1}), 2, false},
		"a test send":     {Attempt(to, record.Task{TestBody: "{}"}), 2, false},
		"deferred tasks":  {with(tasks(1), func(m *Message) { m.Deferrals = 1 }), 2, false},
		"reserved tasks":  {with(tasks(1), func(m *Message) { m.Reservation.Rate = 1 }), 2, false},
	} {
		m := tasks(2)
		if merged := m.Merge(&test.other); merged != test.merged || len(m.Tasks) != test.wantTasks {
			t.Errorf("%s: merged is %t, with %d tasks", name, merged, len(m.Tasks))
		}
	}
}
