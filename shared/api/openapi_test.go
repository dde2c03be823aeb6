package api_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/pb33f/libopenapi/datamodel"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func call(handler http.Handler, line, body string) (*http.Request, *httptest.ResponseRecorder) {
	method, target, _ := strings.Cut(line, " ")
	request, answer := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+servicetest.AdminKey)
	handler.ServeHTTP(answer, request)
	return request, answer
}

func parse(t *testing.T, text string) any {
	return servicetest.Must(jsonschema.UnmarshalJSON(strings.NewReader(text)))(t)
}

// answerSchema returns the schema that the document gives for an answer to the route that took the request.
func answerSchema(t *testing.T, schemas *jsonschema.Compiler, request *http.Request, answer *httptest.ResponseRecorder) *jsonschema.Schema {
	method, path, _ := strings.Cut(request.Pattern, " ")
	status := strconv.Itoa(answer.Code)
	if answer.Code >= http.StatusBadRequest {
		status = "default"
	}
	place := "urn:eventail#"
	for _, step := range []string{"paths", path, strings.ToLower(method), "responses", status, "content", answer.Header().Get("Content-Type"), "schema"} {
		place += "/" + url.PathEscape(strings.ReplaceAll(step, "/", "~1"))
	}
	return servicetest.Must(schemas.Compile(place))(t)
}

func TestTheOpenAPIDocumentIsValidAndTrue(t *testing.T) {
	f := servicetest.New(t, service.Config{})
	handler := api.New(f.Service, nil)
	_, answer := call(handler, "GET /openapi.json", "")
	document, schemas := parse(t, answer.Body.String()), jsonschema.NewCompiler()
	servicetest.Check(t, schemas.AddResource("urn:eventail", document))
	servicetest.Check(t, schemas.AddResource("urn:openapi", parse(t, datamodel.OpenAPI31SchemaData)))
	if err := servicetest.Must(schemas.Compile("urn:openapi"))(t).Validate(document); err != nil {
		t.Fatalf("the document is not valid OpenAPI 3.1: %v", err)
	}
	for _, want := range []string{`"text/event-stream"`, `"webhook-signature"`, `"/healthz"`} {
		if !strings.Contains(answer.Body.String(), want) {
			t.Errorf("the document lacks %s", want)
		}
	}

	id := f.Publish(`{"type":"a","executionId":"x"}`).ID
	for _, test := range [][2]string{
		{"POST /v1/events", `{"type":"a","data":null}`},
		{"POST /v1/events", `{"typo":1}`},
		{"POST /v1/events/batch", `{"events":[{"type":"a"}]}`},
		{"GET /v1/events"}, {"GET /v1/events/" + id}, {"GET /v1/executions/x/events"},
		{"PUT /v1/consumers/c", `{"cursor":"` + id + `"}`}, {"GET /v1/consumers/c"}, {"GET /v1/consumers"},
		{"POST /v1/streams/token"},
		{"POST /v1/subscriptions", `{"events":["*"]}`}, {"GET /v1/subscriptions"},
		{"PUT /v1/principals/p", `{"permissions":[]}`}, {"GET /v1/principals"}, {"POST /v1/principals/p/keys"}, {"GET /v1/principals/p/keys"},
		{"PUT /v1/event-types/b", `{"schema":{"type":"object"}}`}, {"PUT /v1/event-types/c", `{}`}, {"GET /v1/event-types"}, {"GET /v1/event-types/b"},
		{"PATCH /v1/organization", `{"strictEventTypes":true}`}, {"GET /v1/organization"},
		{"GET /v1/me"}, {"POST /v1/organizations", `{"id":"other"}`},
		{"PUT /v1/organizations/tenant", `{"name":"T"}`}, {"GET /v1/organizations/tenant"}, {"GET /v1/organizations"},
		{"PUT /v1/principals/p", `{"permissions":[],"limits":{"streams":0}}`},
	} {
		request, answer := call(handler, test[0], test[1])
		schema := answerSchema(t, schemas, request, answer)
		if err := schema.Validate(parse(t, answer.Body.String())); err != nil {
			t.Errorf("%s answered %s, which the document doesn't allow: %v", test[0], answer.Body, err)
		}
		if schema.Validate("a text") == nil {
			t.Errorf("the document allows any answer to %s", test[0])
		}
	}
}

func TestPagesAreServedUnderAStrictPolicy(t *testing.T) {
	handler := api.New(servicetest.New(t, service.Config{}).Service, nil)
	for path, want := range map[string]string{
		"/docs": "text/html", "/dashboard/": "text/html", "/dashboard/reference/reference.js": "text/javascript",
		"/dashboard/missing.js": "application/json", "/dashboard/%2E%2E/dashboard.go": "application/json",
	} {
		_, answer := call(handler, "GET "+path, "")
		header := answer.Header()
		if isPage := want != "application/json"; !strings.HasPrefix(header.Get("Content-Type"), want) ||
			isPage != strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: got %d %v, want %s", path, answer.Code, header, want)
		}
	}
}
