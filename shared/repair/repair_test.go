package repair_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/repair"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// remote returns an operator that reaches the fixture as a command reaches a server.
func remote(t *testing.T, f *servicetest.Fixture) repair.Operator {
	t.Helper()
	dir := t.TempDir()
	server := servicetest.Must(repair.Listen(dir, "", repair.Direct{Service: f.Service}))(t)
	t.Cleanup(func() { servicetest.Check(t, server.Close()) })
	return servicetest.Must(repair.Find(dir))(t)
}

func TestRedispatchSendsWhatWasLostInItsRange(t *testing.T) {
	arrived := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived <- r.Header.Get("webhook-id") }))
	defer receiver.Close()
	guard := webhook.SystemGuard()
	guard.AllowLoopback = true
	f := servicetest.New(t, service.Config{Guard: guard})
	subscribe := httptest.NewRequest(http.MethodPost, "/v1/subscriptions",
		strings.NewReader(`{"url":"`+receiver.URL+`","secret":"a-secret-for-this-test","events":["*"]}`))
	subscribe.Header.Set("Authorization", "Bearer "+servicetest.AdminKey)
	api.New(f.Service, nil).ServeHTTP(httptest.NewRecorder(), subscribe)

	var ids []string
	for range 3 {
		ids = append(ids, f.Publish(`{"type":"a"}`).ID)
		f.Clock.Advance(time.Hour)
	}
	f.Tables.TakeCommits() // the change stream loses them
	request := repair.Request{Action: repair.Redispatch, Since: f.Clock.Now().Add(-150 * time.Minute), Until: f.Clock.Now().Add(-90 * time.Minute)}
	for range 2 {
		servicetest.Must(remote(t, f).Do(t.Context(), request))(t)
		f.Work()
	}
	if len(arrived) != 1 || <-arrived != ids[1] {
		t.Errorf("want one webhook, of %s", ids[1])
	}
}

func TestEveryPoisonedMessageIsListedAndRedriven(t *testing.T) {
	const count = 200 // more than a work queue lets one subscription have in flight
	f := servicetest.New(t, service.Config{})
	message := port.Message{Group: "sub_1", Body: `{"v":1,"org":"default","subscription":"sub_1","tasks":[{"event":"evt_1","type":"a"}]}`}
	servicetest.Check(t, f.Store.Backend().Queues.Send(t.Context(), port.Poisoned, slices.Repeat([]port.Message{message}, count)...))
	operator := remote(t, f)

	listed := servicetest.Must(operator.Do(t.Context(), repair.Request{Action: repair.List, Queue: port.Poisoned, Limit: 1000}))(t)
	redriven := servicetest.Must(operator.Do(t.Context(), repair.Request{Action: repair.Redrive, Queue: port.Poisoned}))(t)
	queued := len(f.Drain(port.FirstAttempts)) + len(f.Drain(port.Retries))
	if len(listed.DeadLetters) != count || redriven.Moved != count || queued != count {
		t.Errorf("listed %d, moved %d and queued %d, want %d", len(listed.DeadLetters), redriven.Moved, queued, count)
	}
}
