package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestAPastedURLIsDeliveredTo(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	requested := make(chan string, harness.Attempts)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { requested <- request.RequestURI }))
	t.Cleanup(receiver.Close)

	url := receiver.URL + "/hook?team=a b#top"
	subscription := admin.Subscribe(t, " "+url+" \n")
	wantEqual(t, "the record's URL", subscription.URL, url)
	admin.AwaitDelivery(t, subscription, admin.Publish(t, ofType("a")).ID, "succeeded", 1)
	wantEqual(t, "the request", <-requested, "/hook?team=a%20b")

	// Only an empty URL clears it.
	admin.Patch(t, subscription.Path(), object{"url": " "}).WantReason("url_not_allowed")
	admin.Patch(t, subscription.Path(), object{"url": receiver.URL + "/100%"}).WantError(400, "%25")
}

func TestHeadersStayWithAHostHoweverItIsSpelled(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Accept)
	at := func(host string) string { return strings.Replace(receiver.URL, "127.0.0.1", host, 1) }
	subscription := admin.Subscribe(t, at("xn--bcher-kva.localhost"), object{"headers": object{"X-Tenant": "acme"}})

	for i, step := range []struct{ url, want string }{
		{at("BÜCHER.localhost."), "acme"},
		{" " + at("bücher.localhost") + "#50%", "acme"},
		{at("bucher.localhost"), ""},
	} {
		admin.Patch(t, subscription.Path(), object{"url": step.url}).Want(200)
		admin.Publish(t, ofType("a"))
		wantEqual(t, "the header at "+step.url, receiver.Request(t, i+1).Header.Get("X-Tenant"), step.want)
	}
}
