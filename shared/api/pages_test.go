package api_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/lambdaedge/httpedge"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// The requests carry no key, and arrive as API Gateway's events. The browser tests cover the local server.
func TestRedirectsStayUnderAProxysPrefix(t *testing.T) {
	lambda := httpedge.HTTP(api.New(servicetest.New(t, service.Config{}).Service, nil))
	for from, want := range map[string]string{
		"/":                               "/dashboard/",
		"/dashboard":                      "/dashboard/",
		"/docs/":                          "/docs",
		"/dashboard/reference/index.html": "/docs",
	} {
		event := events.APIGatewayV2HTTPRequest{RawPath: from}
		event.RequestContext.HTTP.Method = http.MethodGet
		answer := servicetest.Must(lambda(t.Context(), event))(t)
		location := servicetest.Must(url.Parse(answer.Headers["Location"]))(t)
		for _, prefix := range []string{"", "/ev", "/tools/ev"} {
			got := (&url.URL{Path: prefix + from}).ResolveReference(location).String()
			if answer.StatusCode != http.StatusFound || got != prefix+want {
				t.Errorf("%s: got %d to %s, want 302 to %s", prefix+from, answer.StatusCode, got, prefix+want)
			}
		}
	}
}
