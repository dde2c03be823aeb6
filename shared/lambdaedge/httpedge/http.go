// Package httpedge serves an http.Handler from a Lambda behind an API Gateway
// HTTP API, with payload format 2.0. The handler sees a request as net/http
// would have shown it, but its answer is buffered: it cannot flush or hijack.
package httpedge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/awslabs/aws-lambda-go-api-proxy/core"

	"github.com/eventail-dev/eventail/shared/lambdaedge/invocation"
)

// PathHeader carries the path as the client escaped it. API Gateway decodes
// rawPath, which loses an escaped "/" and all that follows an escaped "?".
const PathHeader = "X-Eventail-Path"

// HostHeader carries the host that the client asked CloudFront for, since API Gateway must be sent its own.
// It is not X-Forwarded-Host, which is left to a proxy in front of CloudFront.
const HostHeader = "X-Eventail-Host"

// HTTP returns a Lambda handler that serves handler.
func HTTP(handler http.Handler) func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		ctx, cancel := invocation.Work(ctx)
		defer cancel()
		request, err := requestOf(ctx, event)
		if err != nil {
			return events.APIGatewayV2HTTPResponse{}, fmt.Errorf("convert request: %w", err)
		}
		writer := core.NewProxyResponseWriterV2()
		// The proxy fails if no status is set, and keeps the last one that is.
		writer.WriteHeader(http.StatusOK)
		handler.ServeHTTP(writer, request)
		response, err := writer.GetProxyResponse()
		if err != nil {
			return events.APIGatewayV2HTTPResponse{}, fmt.Errorf("convert response: %w", err)
		}
		return fitPayload(response)
	}
}

// requestOf withholds from the proxy what it would get wrong: it splits header
// values at commas, and parses the decoded path and the query as one URL.
func requestOf(ctx context.Context, event events.APIGatewayV2HTTPRequest) (*http.Request, error) {
	bare := event
	bare.Headers, bare.RawPath, bare.RawQueryString, bare.QueryStringParameters = nil, "/", "", nil
	request, err := new(core.RequestAccessorV2).EventToRequestWithContext(ctx, bare)
	if err != nil {
		return nil, err
	}
	for name, value := range event.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get(HostHeader), request.Header.Get("Host"), request.Host)
	request.URL.Path, request.URL.RawPath = pathOf(event, request.Header.Get(PathHeader))
	request.URL.RawQuery = event.RawQueryString
	request.RequestURI = request.URL.RequestURI()
	return request, nil
}

// pathOf returns the decoded path, and its original spelling if that is known.
func pathOf(event events.APIGatewayV2HTTPRequest, original string) (decoded, escaped string) {
	if path, err := url.PathUnescape(original); err == nil && strings.HasPrefix(original, "/") {
		return path, original
	}
	path := strings.TrimPrefix(event.RawPath, "/")
	first, rest, _ := strings.Cut(path, "/")
	if stage := event.RequestContext.Stage; first == stage && stage != "" && stage != "$default" {
		path = rest
	}
	return "/" + path, ""
}
