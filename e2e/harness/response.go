package harness

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Answer is what the server sent back.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// A Response is an Answer that a test can make demands of.
type Response struct {
	Answer

	t       testing.TB
	request string
}

// Decode reads JSON with exact field names, and allows the duplicate keys that an event's data may have.
func Decode(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowDuplicateNames(true))
}

// Want ends the test unless the answer has this status.
func (r Response) Want(status int) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s\ngot %d %s\nwant %d", r.request, r.Status, excerpt(r.Body), status)
	}
	return r
}

// Into decodes the body.
func (r Response) Into(value any) {
	r.t.Helper()
	if err := Decode(r.Body, value); err != nil {
		r.t.Fatalf("%s\ngot %s: %v", r.request, excerpt(r.Body), err)
	}
}

var errorCodes = map[int]string{
	400: "invalid_request", 401: "unauthorized", 403: "forbidden", 404: "not_found", 405: "method_not_allowed",
	409: "conflict", 412: "precondition_failed", 413: "payload_too_large", 429: "rate_limited", 500: "internal", 503: "unavailable",
}

type errorBody struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
		Details struct {
			Reason string `json:"reason"`
		} `json:"details"`
	} `json:"error"`
}

// WantError checks for an error with this status, in the documented form, whose message holds each of mentions.
// The test goes on after a mismatch, so that a table of refusals reports them all.
func (r Response) WantError(status int, mentions ...string) {
	r.t.Helper()
	body, ok := r.errorBody(status)
	for _, mention := range mentions {
		if ok && !strings.Contains(body.Error.Message, mention) {
			r.t.Errorf("%s\nthe message %q doesn't mention %q", r.request, body.Error.Message, mention)
		}
	}
}

// WantReason checks for a 400 with this details.reason.
func (r Response) WantReason(reason string) {
	r.t.Helper()
	if body, ok := r.errorBody(http.StatusBadRequest); ok && body.Error.Details.Reason != reason {
		r.t.Errorf("%s\ngot %s\nwant the reason %s", r.request, excerpt(r.Body), reason)
	}
}

func (r Response) errorBody(status int) (body errorBody, ok bool) {
	r.t.Helper()
	ok = r.Status == status &&
		strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") &&
		Decode(r.Body, &body) == nil &&
		body.Error.Code == errorCodes[status] && body.Error.Message != "" && body.Error.Details.Reason != ""
	if !ok {
		r.t.Errorf("%s\ngot %d (%s) %s\nwant %d, a JSON error with the code %s, a message and a reason",
			r.request, r.Status, r.Header.Get("Content-Type"), excerpt(r.Body), status, errorCodes[status])
	}
	return body, ok
}
