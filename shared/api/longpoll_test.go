package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func TestALongPoll(t *testing.T) {
	const wanted = `{"type":"wanted"}`
	type world struct {
		*servicetest.Fixture
		t    *testing.T
		stop func()
	}
	for name, test := range map[string]struct {
		// inLambda serves the poll from a process that no append wakes.
		inLambda bool
		// since, unless zero, is how far ahead the poll asks to start.
		since time.Duration
		// meanwhile happens 3.2 s into the wait.
		meanwhile func(world)
		after     time.Duration
		want      string
	}{
		"ends at a match": {meanwhile: func(w world) { w.Publish(wanted) }, after: 3200 * time.Millisecond, want: `"wanted"`},
		"ends at another process's match": {
			inLambda: true, meanwhile: func(w world) { w.Publish(wanted) }, after: 3500 * time.Millisecond, want: `"wanted"`,
		},
		"outlasts other events":   {meanwhile: func(w world) { w.Publish(`{"type":"other"}`) }, after: 20 * time.Second, want: `"events":[]`},
		"ends as the server does": {meanwhile: func(w world) { w.stop() }, after: 3200 * time.Millisecond, want: `"events":[]`},
		"waits for its since": {since: 5 * time.Second, meanwhile: func(w world) {
			w.Publish(wanted)
			time.Sleep(2 * time.Second)
			w.Publish(`{"type":"wanted","data":"in time"}`)
		}, after: 5200 * time.Millisecond, want: `"in time"`},
		"obeys new permissions": {meanwhile: func(w world) {
			servicetest.Must(w.Directory.Put(w.t.Context(), w.Admin, "reader", access.Grant{Permissions: []string{}}, etag.Always))(w.t)
			w.Publish(wanted)
		}, after: 20 * time.Second, want: `"events":[]`},
		"refuses a revoked key": {meanwhile: func(w world) {
			servicetest.Check(w.t, w.Principals.Delete(w.t.Context(), w.Admin, "reader", etag.Always))
			w.Publish(wanted)
		}, after: 3200 * time.Millisecond, want: `"unauthorized"`},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				f := servicetest.New(t, service.Config{})
				servicetest.Must(f.Directory.Put(t.Context(), f.Admin, "reader", access.Grant{Permissions: []string{access.ReadEvents}}, etag.Always))(t)
				_, key, err := f.Directory.CreateKey(t.Context(), f.Admin, "reader", access.KeyOptions{})
				servicetest.Check(t, err)
				polled := f.Service
				if backend := f.Store.Backend(); test.inLambda {
					backend.Shared = true
					polled = service.New(backend, service.Config{Clock: f.Clock})
				}
				serving, stop := context.WithCancel(t.Context())
				defer stop()
				time.AfterFunc(3200*time.Millisecond, func() { test.meanwhile(world{f, t, stop}) })

				target := "/v1/events?types=wanted&wait=20"
				if test.since > 0 {
					target += "&since=" + time.Now().Add(test.since).UTC().Format(time.RFC3339Nano)
				}
				request, answer := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
				request.Header.Set("Authorization", "Bearer "+key)
				asked := time.Now()
				newAPI(serving, polled, nil).ServeHTTP(answer, request)
				if took := time.Since(asked); took != test.after || !strings.Contains(answer.Body.String(), test.want) {
					t.Errorf("got %s after %s, want %s after %s", answer.Body, took, test.want, test.after)
				}
				time.Sleep(time.Second) // lets meanwhile finish
			})
		})
	}
}
