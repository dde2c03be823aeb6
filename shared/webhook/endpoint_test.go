package webhook_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/destination"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/webhook"
)

type cannedPoster webhook.Result

func (p cannedPoster) Send(context.Context, webhook.Request) webhook.Result { return webhook.Result(p) }

func TestAnEndpointRendersOneEventOrAList(t *testing.T) {
	a := event.Event{ID: "1", Meta: event.Meta{Type: "a"}, JSON: []byte(`{"id":"1"}`)}
	b := event.Event{ID: "2", Meta: event.Meta{Type: "b"}, JSON: []byte(`{"id":"2"}`)}
	for _, test := range []struct {
		batched bool
		events  []event.Event
		want    destination.Message
	}{
		{false, []event.Event{a}, destination.Message{ID: "1", Type: "a", Body: []byte(`{"id":"1"}`)}},
		{true, []event.Event{a}, destination.Message{ID: "1", Type: "a", Body: []byte(`{"events":[{"id":"1"}]}`)}},
		{true, []event.Event{a, b}, destination.Message{ID: "2", Type: "b", Body: []byte(`{"events":[{"id":"1"},{"id":"2"}]}`)}},
	} {
		endpoint := webhook.Endpoint{Batched: test.batched}
		if diff := cmp.Diff(test.want, endpoint.Render(test.events)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestAnEndpointTurnsAnswersIntoVerdicts(t *testing.T) {
	for answer, want := range map[cannedPoster]destination.Verdict{
		{StatusCode: 204}: destination.Accepted,
		{StatusCode: 404, Stage: webhook.StageStatus}: destination.Failed,
		{StatusCode: 410, Stage: webhook.StageStatus}: destination.Gone,
		{Stage: webhook.StageTimeout}:                 destination.Failed,
	} {
		endpoint := webhook.Endpoint{Poster: answer}
		got := endpoint.Send(t.Context(), destination.Message{})
		if got.Verdict != want || got.Code != answer.StatusCode || got.Stage != string(answer.Stage) {
			t.Errorf("%+v gave %+v, want the verdict %d", answer, got, want)
		}
	}
}
