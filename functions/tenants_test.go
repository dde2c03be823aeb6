//go:build standins

package functions

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

// call is post with another method.
func call(t *testing.T, method, path, body string) events.APIGatewayV2HTTPRequest {
	t.Helper()
	request := post(t, path, body)
	request.RequestContext.HTTP.Method = method
	return request
}

func in(organization string, request events.APIGatewayV2HTTPRequest) events.APIGatewayV2HTTPRequest {
	request.Headers["eventail-organization"] = organization
	return request
}

func TestTheAPIServesATenantsPortalBehindCloudFront(t *testing.T) {
	api := deploy(t).function(t, "api")
	serve(t, api, call(t, http.MethodPut, "/v1/organizations/acme", "{}"), http.StatusOK)
	serve(t, api, call(t, http.MethodPut, "/v1/portal/settings", `{"frameOrigins":["https://app.example.com"]}`), http.StatusOK)

	preflight := call(t, http.MethodOptions, "/v1/access-tokens", "")
	delete(preflight.Headers, "authorization")
	if got := invoke[events.APIGatewayV2HTTPResponse](t, api, preflight).Headers; !strings.Contains(got["Access-Control-Allow-Headers"], "Eventail-Organization") {
		t.Errorf("a preflight got the headers %q", got)
	}
	mint := in("acme", post(t, "/v1/access-tokens", "{}"))
	mint.Headers["x-eventail-host"], mint.Headers["x-forwarded-proto"] = "events.example.com", "https"
	if got := decode[struct{ PortalURL string }](t, serve(t, api, mint, http.StatusCreated)).PortalURL; !strings.HasPrefix(got, "https://events.example.com/portal/#") {
		t.Error("the portal's URL is not on the host that the viewer used")
	}
	page := invoke[events.APIGatewayV2HTTPResponse](t, api, call(t, http.MethodGet, "/portal/", ""))
	if page.StatusCode != http.StatusOK || page.Headers["X-Frame-Options"] != "" ||
		!strings.Contains(page.Headers["Content-Security-Policy"], "frame-ancestors https://app.example.com;") {
		t.Errorf("the portal has the status %d and the headers %q", page.StatusCode, page.Headers)
	}
}

func TestIngestDividesAnItemOrAMessageAmongTenants(t *testing.T) {
	d := deploy(t)
	api, ingest := d.function(t, "api"), d.function(t, "ingest", setting.Outboxes+"=orders=admin", setting.IngestPrincipal+"=admin")
	for _, id := range []string{"acme", "globex"} {
		serve(t, api, call(t, http.MethodPut, "/v1/organizations/"+id, "{}"), http.StatusOK)
	}
	const body = `{"events":[{"organization":"acme","type":"a"},{"organization":"nobody","type":"n"},{"organization":"globex","type":"g"},{"type":"d"}]}`
	message := fmt.Sprintf(`{"eventSource":"aws:sqs","messageId":"1","body":%q}`, body)
	item := fmt.Sprintf(`{"eventSource":"aws:dynamodb","eventSourceARN":"arn:aws:dynamodb:us-east-1:123456789012:table/orders/stream/1",`+
		`"eventID":"2","eventName":"INSERT","dynamodb":{"NewImage":{"eventail":{"S":%q}}}}`, body)
	for _, record := range []string{message, item, message, item} {
		if failures := invoke[events.SQSEventResponse](t, ingest, json.RawMessage(`{"Records":[`+record+`]}`)).BatchItemFailures; len(failures) > 0 {
			t.Fatalf("ingest failed for %v", failures)
		}
	}
	for id, want := range map[string]string{"acme": "[{a} {a}]", "globex": "[{g} {g}]", "default": "[{d} {d}]"} {
		feed := serve(t, api, in(id, call(t, http.MethodGet, "/v1/events", "")), http.StatusOK)
		if got := fmt.Sprint(decode[struct{ Events []struct{ Type string } }](t, feed).Events); got != want {
			t.Errorf("%s has %s, want %s", id, got, want)
		}
	}
	eventually(t, "the missing tenant in the log", func() bool { return strings.Contains(ingest.output(t), `"reason":"organization_missing"`) })
}
