package api_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func TestStorageFaultsAskForARetryAndRevealNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for _, test := range []struct {
			fault  error
			status int
			reason string
		}{
			{port.ErrBusy, http.StatusTooManyRequests, "log_busy"},
			{port.ErrFull, http.StatusServiceUnavailable, "storage_full"},
			{errors.New("table secret-name timed out"), http.StatusServiceUnavailable, "maybe_recorded"},
		} {
			f := servicetest.New(t, service.Config{})
			f.Tables.OnWrite = func(func() error) error {
				time.Sleep(time.Second)
				return test.fault
			}
			request := httptest.NewRequest(http.MethodPost, "/v1/events", strings.NewReader(`{"type":"a"}`))
			request.Header.Set("Authorization", "Bearer "+servicetest.AdminKey)
			answer := httptest.NewRecorder()
			api.New(f.Service, nil).ServeHTTP(answer, request)
			body := answer.Body.String()
			if answer.Code != test.status || answer.Header().Get("Retry-After") == "" || !strings.Contains(body, test.reason) || strings.Contains(body, "secret-name") {
				t.Errorf("%v: got %d %v %s, want %d with Retry-After and the reason %s", test.fault, answer.Code, answer.Header(), body, test.status, test.reason)
			}
		}
	})
}
