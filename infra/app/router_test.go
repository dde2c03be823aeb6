package main

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/infra/eventail"
	"github.com/eventail-dev/eventail/shared/lambdaedge/httpedge"
)

type header struct {
	Value      string   `json:"value"`
	MultiValue []header `json:"multiValue,omitempty"`
}

type viewerRequest struct {
	Method  string            `json:"method"`
	URI     string            `json:"uri"`
	Headers map[string]header `json:"headers"`
}

type routed struct {
	// Origin is empty if the function left the choice to the behavior.
	Origin  string        `json:"origin"`
	Request viewerRequest `json:"request"`
}

type routeKind int

const (
	plain routeKind = iota
	stream
	streamIfAccepted
	publish
)

var routes = map[string]routeKind{
	"GET /v1/streams/events":                         stream,
	"GET /v1/executions/run-1/events":                streamIfAccepted,
	"GET /v1/executions/arn%3Aa%2Fb%23c%3F/events":   streamIfAccepted,
	"POST /v1/events":                                publish,
	"POST /v1/events/batch":                          publish,
	"GET /v1/events":                                 plain,
	"GET /v1/events/batch":                           plain,
	"OPTIONS /v1/events":                             plain,
	"POST /v1/events/evt_1/redeliver":                plain,
	"POST /v1/streams/token":                         plain,
	"GET /v1/streams/events/more":                    plain,
	"GET /v1/executions//events":                     plain,
	"GET /v1/executions/a/b/events":                  plain,
	"GET /v1/executions/run-1/events/more":           plain,
	"GET /prefix/v1/executions/run-1/events":         plain,
	"DELETE /v1/webhooks/subscriptions/100%25%20odd": plain,
	"POST /v1/access-tokens":                         plain,
	"GET /portal":                                    plain,
	"GET /portal/":                                   plain,
	"GET /healthz":                                   plain,
	"GET /":                                          plain,
}

var accepts = []struct {
	lines  []string
	stream bool
}{
	{nil, false},
	{[]string{""}, false},
	{[]string{"*/*"}, false},
	{[]string{"application/json"}, false},
	{[]string{"application/json", "text/plain"}, false},
	{[]string{"text/event-stream"}, true},
	{[]string{"Text/Event-STREAM"}, true},
	{[]string{"application/json, text/event-stream;q=0.9"}, true},
	{[]string{"application/json", "text/event-stream"}, true},
}

// newViewerRequest brings path and host headers of its own, which must not get through.
func newViewerRequest(route string, accept []string) viewerRequest {
	method, uri, _ := strings.Cut(route, " ")
	request := viewerRequest{method, uri, map[string]header{
		"authorization":         {Value: "Bearer key"},
		"eventail-organization": {Value: "acme"},
		"host":                  {Value: "events.example.com"},
		hostHeader:              {Value: "forged.example.com"},
		pathHeader:              {Value: "/forged", MultiValue: []header{{Value: "/forged"}, {Value: "/too"}}},
	}}
	if len(accept) > 0 {
		field := header{Value: accept[0]}
		if len(accept) > 1 {
			for _, line := range accept {
				field.MultiValue = append(field.MultiValue, header{Value: line})
			}
		}
		request.Headers["accept"] = field
	}
	return request
}

var pathHeader, hostHeader = strings.ToLower(httpedge.PathHeader), strings.ToLower(httpedge.HostHeader)

// checkRouter runs the code that is in the template on each route with each Accept header.
func checkRouter(t *testing.T, stack template, props eventail.Props) {
	container := containerOrigin(t, stack)
	var requests []viewerRequest
	var want []routed
	for route, kind := range routes {
		for _, accept := range accepts {
			requests = append(requests, newViewerRequest(route, accept.lines))
			result := routed{Request: newViewerRequest(route, accept.lines)}
			result.Request.Headers[pathHeader] = header{Value: result.Request.URI}
			result.Request.Headers[hostHeader] = header{Value: "events.example.com"}
			if kind == stream || kind == streamIfAccepted && accept.stream || kind == publish && props.PublishVia == eventail.ViaContainer {
				result.Origin = container
			}
			want = append(want, result)
		}
	}

	code := stack.only(t, "CloudFront::Function").Properties["FunctionCode"]
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", string(must(os.ReadFile("testdata/cloudfront.mjs"))(t)))
	node.Stdin = bytes.NewReader(must(json.Marshal(map[string]any{"code": code, "requests": requests}))(t))
	node.Stderr = t.Output()
	var got []routed
	if err := json.Unmarshal(must(node.Output())(t), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("routing (-want +got):\n%s", diff)
	}
}

// checkUnrouted checks that only /v1/events goes past the router, and that its origin sets the path header instead.
func checkUnrouted(t *testing.T, stack template, props eventail.Props) {
	config := at(stack.only(t, "CloudFront::Distribution").Properties, "DistributionConfig")
	origins, got, want := at(config, "Origins").([]any), map[any]any{}, map[any]any{}
	for _, behavior := range append(at(config, "CacheBehaviors").([]any), at(config, "DefaultCacheBehavior")) {
		if at(behavior, "FunctionAssociations") == nil {
			i := slices.IndexFunc(origins, func(origin any) bool { return at(origin, "Id") == at(behavior, "TargetOriginId") })
			got[at(behavior, "PathPattern")] = customHeader(origins[i], pathHeader)
		}
	}
	if props.PublishVia != eventail.ViaContainer {
		want["/v1/events"] = "/v1/events"
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the paths that skip the router, and their path headers (-want +got):\n%s", diff)
	}
}

// checkHeadersPass checks that each behavior passes on every header of a request, such as Eventail-Organization, and
// leaves an answer's as they are: the service says who may frame the portal, and which headers CORS allows.
func checkHeadersPass(t *testing.T, stack template) {
	// The ids of CloudFront's managed policies.
	const allViewerExceptHostHeader, cachingDisabled = "b689b0a8-53d0-40ab-baf2-68738e2966ac", "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"
	config := at(stack.only(t, "CloudFront::Distribution").Properties, "DistributionConfig")
	for _, behavior := range append(at(config, "CacheBehaviors").([]any), at(config, "DefaultCacheBehavior")) {
		for name, want := range map[string]any{
			"OriginRequestPolicyId": allViewerExceptHostHeader, "CachePolicyId": cachingDisabled, "ResponseHeadersPolicyId": nil,
		} {
			if got := at(behavior, name); got != want {
				t.Errorf("the behavior for %v has the %s %v, want %v", at(behavior, "PathPattern"), name, got, want)
			}
		}
	}
	if cors := stack.only(t, "ApiGatewayV2::Api").Properties["CorsConfiguration"]; cors != nil {
		t.Errorf("the HTTP API would replace the service's CORS headers with %v", cors)
	}
}

// customHeader returns the value that an origin is sent in a header, or nil.
func customHeader(origin any, name string) any {
	headers, _ := at(origin, "OriginCustomHeaders").([]any)
	for _, header := range headers {
		if at(header, "HeaderName") == name {
			return at(header, "HeaderValue")
		}
	}
	return nil
}

// containerOrigin returns the id of the VPC origin, if there is one.
func containerOrigin(t *testing.T, stack template) string {
	origins := at(stack.only(t, "CloudFront::Distribution").Properties, "DistributionConfig", "Origins").([]any)
	i := slices.IndexFunc(origins, func(origin any) bool { return at(origin, "VpcOriginConfig") != nil })
	if i < 0 {
		return ""
	}
	if attempts := at(origins[i], "ConnectionAttempts"); attempts != 1.0 {
		t.Errorf("the container gets %v attempts, which would reuse a stream token", attempts)
	}
	return at(origins[i], "Id").(string)
}
