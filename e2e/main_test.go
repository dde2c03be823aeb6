// Package e2e_test checks Eventail's HTTP behaviour against real server processes, one topic a file.
// The same tests run on every backend; see the harness package.
package e2e_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type object = harness.Object

const (
	globalStream = "/v1/streams/events"
	kib          = 1 << 10
)

func ofType(eventType string) object { return object{"type": eventType} }

func inExecution(executionID string) object {
	return object{"type": "step.done", "executionId": executionID}
}

func times(n int, event object) []object { return slices.Repeat([]object{event}, n) }

// publishLarge records n events of 250 KiB in the execution "large".
func publishLarge(t *testing.T, publisher *harness.Client, n int) (events []harness.Event) {
	t.Helper()
	event := object{"type": "file.stored", "executionId": "large", "data": strings.Repeat("x", 250*kib)}
	for batch := range slices.Chunk(times(n, event), 4) {
		events = append(events, publisher.PublishBatch(t, batch...)...)
	}
	return events
}

// race sends one request n times at once, and returns the answers.
func race(t *testing.T, n int, client *harness.Client, method, path string, body any) []harness.Answer {
	t.Helper()
	answers := make([]harness.Answer, n)
	var racers errgroup.Group
	for i := range answers {
		racers.Go(func() (err error) {
			answers[i], err = client.Send(t.Context(), method, path, body)
			return err
		})
	}
	if err := racers.Wait(); err != nil {
		t.Fatal(err)
	}
	return answers
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantAbsent(t *testing.T, where, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q appears in %s", secret, where)
		}
	}
}

func pluck[T, F any](items []T, field func(T) F) (fields []F) {
	for _, item := range items {
		fields = append(fields, field(item))
	}
	return fields
}

func pick[T any](items []T, indexes ...int) []T {
	return pluck(indexes, func(i int) T { return items[i] })
}
