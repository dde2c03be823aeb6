package subscription

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
)

func period(after uint64, active bool, eventType string) Period {
	return Period{After: after, Active: active, Selection: Selection{Events: []string{eventType}}}
}

func spell(periods ...Period) string {
	var words []string
	for _, p := range periods {
		words = append(words, fmt.Sprintf("%d:%s:%t", p.After, p.Events[0], p.Active))
	}
	return strings.Join(words, " ")
}

func TestBegin(t *testing.T) {
	for name, test := range map[string]struct {
		next        []Period
		want        string
		activations int
	}{
		"the same selection adds nothing":    {next: []Period{period(9, true, "a")}, want: "5:a:true"},
		"a new selection is added":           {next: []Period{period(9, true, "b")}, want: "5:a:true 9:b:true"},
		"a period with no commit is dropped": {next: []Period{period(5, true, "b")}, want: "5:b:true"},
		"positions never go back":            {next: []Period{period(3, true, "b")}, want: "5:b:true"},
		"switching back on is an activation": {
			next: []Period{period(7, false, "a"), period(9, true, "a")}, want: "5:a:true 7:a:false 9:a:true", activations: 1,
		},
		"also with no commit in between": {next: []Period{period(5, false, "a"), period(5, true, "a")}, want: "5:a:true", activations: 1},
	} {
		// Readers share the stored subscription, so a change to a copy must not show in it.
		stored := Subscription{Periods: []Period{period(5, true, "a")}}
		sub := stored
		for _, next := range test.next {
			sub.begin(next)
		}
		if got := spell(sub.Periods...); got != test.want || sub.Activation != test.activations {
			t.Errorf("%s: got %s and %d activations, want %s and %d", name, got, sub.Activation, test.want, test.activations)
		}
		if got := spell(stored.Periods...); got != "5:a:true" {
			t.Errorf("%s: the stored subscription became %s", name, got)
		}
	}
}

func TestAt(t *testing.T) {
	sub := Subscription{Periods: []Period{period(5, true, "a"), period(7, false, "b"), period(9, true, "c")}}
	for position, want := range map[uint64]string{
		5: "0:a:false", 6: "5:a:true", 7: "5:a:true", 8: "7:b:false", 9: "7:b:false", 10: "9:c:true",
	} {
		if got := spell(sub.At(position)); got != want {
			t.Errorf("at %d: got %s, want %s", position, got, want)
		}
	}
}

func TestTheOldestPeriodKeptCoversThoseThatWereDropped(t *testing.T) {
	for name, test := range map[string]struct{ periods, bytes, kept int }{
		"by number":             {periods: maxPeriods + 3, kept: maxPeriods},
		"by size":               {periods: 5, bytes: maxPeriodBytes / 3, kept: 2},
		"the last always stays": {periods: 2, bytes: maxPeriodBytes, kept: 1},
	} {
		var sub Subscription
		for i := range test.periods {
			next := period(uint64(10+i), true, fmt.Sprint(i))
			next.Expression = strings.Repeat(" ", test.bytes)
			sub.begin(next)
		}
		want := fmt.Sprintf("10:%d:true", test.periods-test.kept)
		if got := spell(sub.At(11)); len(sub.Periods) != test.kept || got != want {
			t.Errorf("%s: got %d periods from %s, want %d from %s", name, len(sub.Periods), got, test.kept, want)
		}
	}
}

func TestSelects(t *testing.T) {
	draft := event.Draft{Meta: event.Meta{Type: "job.done", Namespace: "acme/prod", Workflow: "certs"}, Data: []byte(`{"n":2}`)}
	e := draft.Record("id", time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC))
	all := []string{"*"}
	for _, test := range []struct {
		selection Selection
		want      bool
	}{
		{Selection{Events: []string{"other", "job.*"}}, true},
		{Selection{Events: []string{"job"}}, false},
		{Selection{Events: all, NamespacePrefix: "acme/"}, true},
		{Selection{Events: all, NamespacePrefix: "prod"}, false},
		{Selection{Events: all, Workflows: []string{"other", "certs"}}, true},
		{Selection{Events: all, Workflows: []string{"other"}}, false},
		{Selection{Events: all, Expression: "data.n > 1"}, true},
		{Selection{Events: all, Expression: "data.n > 2"}, false},
		{Selection{Events: all, Expression: "data.missing > 1"}, false},
		{Selection{Events: []string{"other"}, Expression: "data.n > 1"}, false},
	} {
		if got := test.selection.Selects(&e); got != test.want {
			t.Errorf("%+v: got %t", test.selection, got)
		}
	}
}
