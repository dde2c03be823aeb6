package httpedge

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
)

func sample(t *testing.T, name string) events.APIGatewayV2HTTPRequest {
	t.Helper()
	payload, err := os.ReadFile("../../../events/lambda/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var event events.APIGatewayV2HTTPRequest
	if err := json.Unmarshal(payload, &event); err != nil {
		t.Fatal(err)
	}
	return event
}

func serve(t *testing.T, event events.APIGatewayV2HTTPRequest, handler http.HandlerFunc) events.APIGatewayV2HTTPResponse {
	t.Helper()
	response, err := HTTP(handler)(t.Context(), event)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestARequestArrivesWhole(t *testing.T) {
	event := sample(t, "http-publish.json")
	event.RawQueryString = "types=a,b&types=c#d"
	response := serve(t, event, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Values("Idempotency-Key"); !slices.Equal(got, []string{"order-7,attempt-1"}) {
			t.Errorf("got the header %q", got)
		}
		if got := r.Method + " " + r.RequestURI; got != "POST /v1/events?types=a,b&types=c#d" {
			t.Errorf("got the request %s", got)
		}
		w.WriteHeader(http.StatusCreated)
		if _, err := io.Copy(w, r.Body); err != nil {
			t.Error(err)
		}
	})
	if response.StatusCode != http.StatusCreated || response.Body != event.Body {
		t.Errorf("got %+v", response)
	}
}

func TestTheHostIsTheOneThatTheViewerAskedFor(t *testing.T) {
	const own = "abc123.execute-api.us-east-1.amazonaws.com"
	for want, headers := range map[string]map[string]string{
		own:                  {"host": own},
		"events.example.com": {"host": own, "x-eventail-host": "events.example.com"},
	} {
		event := sample(t, "http-publish.json")
		event.Headers = headers
		if got := serve(t, event, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) }).Body; got != want {
			t.Errorf("with %v the host is %q, want %q", headers, got, want)
		}
	}
}

func TestAHandlerMayWriteNothing(t *testing.T) {
	response := serve(t, sample(t, "http-publish.json"), func(http.ResponseWriter, *http.Request) {})
	if response.StatusCode != http.StatusOK || response.Body != "" {
		t.Errorf("got %+v", response)
	}
}

func TestAnEscapedSlashStaysInItsSegment(t *testing.T) {
	var id string
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/executions/{id}/events", func(_ http.ResponseWriter, r *http.Request) { id = r.PathValue("id") })
	serve(t, sample(t, "http-readback.json"), mux.ServeHTTP)
	if id != "run/7#a" {
		t.Errorf("got the id %q", id)
	}
}

func TestPaths(t *testing.T) {
	for _, test := range []struct{ stage, rawPath, header, want string }{
		{"$default", "/100%", "", "/100%25"},
		{"$default", "/100%", "/100%", "/100%25"},
		{"$default", "/a%41", "", "/a%2541"},
		{"$default", "/a#b c", "", "/a%23b%20c"},
		{"$default", "/a", "/a%3Fb", "/a%3Fb"},
		{"$default", "/a", "not-a-path", "/a"},
		{"$default", "/$default/a", "", "/$default/a"},
		{"prod", "/prod/a", "", "/a"},
		{"prod", "/prod", "", "/"},
		{"prod", "/products", "", "/products"},
		{"prod", "/prod/prod/a", "/prod/a", "/prod/a"},
	} {
		event := sample(t, "http-readback.json")
		event.RequestContext.Stage, event.RawPath, event.Headers["x-eventail-path"] = test.stage, test.rawPath, test.header
		var got string
		serve(t, event, func(_ http.ResponseWriter, r *http.Request) { got = r.URL.EscapedPath() })
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestALargeAnswerFitsLambda(t *testing.T) {
	const size = 4<<20 + 300<<10 // A full page, and one more event.
	for unit, wantBase64 := range map[string]bool{"a": false, "é": false, `"`: true, `\`: true, "<": true, "\u2028": true} {
		body := strings.Repeat(unit, size/len(unit))
		response := serve(t, sample(t, "http-readback.json"), answering(body))
		if payload, err := json.Marshal(response); err != nil || len(payload) > 6<<20 {
			t.Errorf("%q: got a payload of %d bytes, %v", unit, len(payload), err)
		}
		if wantBase64 {
			body = base64.StdEncoding.EncodeToString([]byte(body))
		}
		if response.IsBase64Encoded != wantBase64 || response.Body != body {
			t.Errorf("%q: got another body, with base64 %t", unit, response.IsBase64Encoded)
		}
	}
}

func TestAnAnswerThatCannotFitIsAnError(t *testing.T) {
	if _, err := HTTP(answering(strings.Repeat(`"`, 5<<20)))(t.Context(), sample(t, "http-readback.json")); err == nil {
		t.Error("got no error")
	}
}
