package released

import (
	"encoding/json"
	"strings"
	"testing"
)

// An edit is a change to a JSON text, and a mention of the break that it makes, or "" if it is harmless.
type edit struct{ from, to, want string }

// checkEdits compares a text with each of its edits.
func checkEdits[T any](t *testing.T, text string, compare func(released, today T) []string, edits []edit) {
	t.Helper()
	for _, e := range edits {
		if strings.Count(text, e.from) != 1 {
			t.Fatalf("the text holds %s %d times, want once", e.from, strings.Count(text, e.from))
		}
		edited := strings.Replace(text, e.from, e.to, 1)
		got := strings.Join(compare(decode[T](t, []byte(text)), decode[T](t, []byte(edited))), "\n")
		if !strings.Contains(got, e.want) || e.want == "" && got != "" {
			t.Errorf("changing %s to %s gave %q, want %q", e.from, e.to, got, e.want)
		}
	}
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
