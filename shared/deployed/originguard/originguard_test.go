package originguard_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eventail-dev/eventail/shared/deployed/originguard"
	"github.com/eventail-dev/eventail/shared/deployed/secrets"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

const secret = "0123456789abcdefghijABCDEFGHIJ0123456789"

// echo answers with the headers that reach it.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) })

func reading(value string, err error) secrets.Reader {
	return func(context.Context, string) (string, error) { return value, err }
}

func send(handler http.Handler, method string, header http.Header) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "/healthz", nil)
	r.Header = header
	handler.ServeHTTP(w, r)
	return w
}

func TestOnlyTheSecretOpensAClosedURL(t *testing.T) {
	t.Setenv(setting.OriginSecret, "arn")
	handler, err := originguard.Wrap(t.Context(), echo, reading(secret, nil))
	if err != nil {
		t.Fatal(err)
	}
	passed := send(handler, http.MethodGet, http.Header{setting.OriginHeader: {secret}, "Accept": {"*/*"}})
	if passed.Code != http.StatusOK || passed.Body.String() != "Accept: */*\r\n" {
		t.Errorf("got %d %q, want every header but the secret passed on", passed.Code, passed.Body)
	}

	const refusal = `{"error":{"code":"forbidden","message":"this URL is closed; use the service's base URL","details":{"reason":"url_closed"}}}`
	for _, header := range []http.Header{
		{},
		{"X-Eventail-Path": {"/v1/events"}},
		{setting.OriginHeader: {""}},
		{setting.OriginHeader: {secret[:len(secret)-1]}},
		{setting.OriginHeader: {secret + "0"}},
		{setting.OriginHeader: {strings.ToUpper(secret)}},
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodOptions} {
			w := send(handler, method, header)
			if w.Code != http.StatusForbidden || w.Body.String() != refusal || w.Header().Get("Content-Type") != "application/json" {
				t.Errorf("%s with %v: got %d %v %s", method, header, w.Code, w.Header(), w.Body)
			}
		}
	}
}

func TestTheURLIsOpenWithoutTheVariable(t *testing.T) {
	handler, err := originguard.Wrap(t.Context(), echo, reading("", errors.New("there is no secret to read")))
	if err != nil {
		t.Fatal(err)
	}
	if w := send(handler, http.MethodGet, http.Header{}); w.Code != http.StatusOK {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestNoFaultLeavesTheURLOpen(t *testing.T) {
	for _, test := range []struct {
		variable   string
		readSecret secrets.Reader
		want       string
	}{
		{"", secrets.NewReader(aws.Config{}), setting.OriginSecret},
		{"arn", reading("", nil), "fewer than 32 characters"},
		{"arn", reading("short", nil), "fewer than 32 characters"},
		{"arn", reading("", errors.New("access denied")), "access denied"},
	} {
		t.Setenv(setting.OriginSecret, test.variable)
		if _, err := originguard.Wrap(t.Context(), echo, test.readSecret); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got the error %v, want %q", err, test.want)
		}
	}
}
