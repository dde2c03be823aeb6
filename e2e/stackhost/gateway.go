package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/lambdaedge/httpedge"
)

// An HTTP API's limits.
const (
	maxHeadBytes       = 10_240
	maxBodyBytes       = 10 << 20
	integrationTimeout = 30 * time.Second
)

// gatewayHost is the HTTP API's own name, which CloudFront sends in place of the viewer's. It resolves to nothing.
const gatewayHost = "execute-api.invalid"

var executionPath = regexp.MustCompile(`^/v1/executions/[^/]+/events$`)

// cloudFront sends streams to the container, and the rest to the HTTP API.
func cloudFront(container, httpAPI http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, _, _ := strings.Cut(r.RequestURI, "?")
		r.Header.Set(httpedge.PathHeader, path)
		r.Header.Set(httpedge.HostHeader, r.Host)
		accept := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
		if path == "/v1/streams/events" || executionPath.MatchString(path) && strings.Contains(accept, "text/event-stream") {
			container.ServeHTTP(w, r)
		} else {
			r.Host = gatewayHost
			r.Header.Set("Content-Type", setting.BodyType)
			httpAPI.ServeHTTP(w, r)
		}
	})
}

// A gateway is an HTTP API whose one route invokes this Lambda handler.
type gateway func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error)

func (g gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if headBytes(r) > maxHeadBytes {
		refuse(w, http.StatusRequestHeaderFieldsTooLarge)
		return
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if err != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	if len(body) > maxBodyBytes {
		refuse(w, http.StatusRequestEntityTooLarge)
		return
	}
	// A Lambda doesn't learn that its client has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), integrationTimeout)
	defer cancel()
	response, err := invoke(ctx, g, eventOf(r, body))
	if err == nil && ctx.Err() == nil {
		err = answer(w, response)
	}
	switch {
	case ctx.Err() != nil:
		refuse(w, http.StatusServiceUnavailable)
	case errors.Is(err, errEventTooLarge):
		refuse(w, http.StatusRequestEntityTooLarge)
	case err != nil:
		slog.Error("the invocation failed", "error", err)
		refuse(w, http.StatusInternalServerError)
	}
}

func headBytes(r *http.Request) int {
	size := len(r.Method+" "+r.RequestURI+" "+r.Proto) + len("Host"+r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}

// eventOf builds payload format 2.0, with its losses.
func eventOf(r *http.Request, body []byte) events.APIGatewayV2HTTPRequest {
	path, _, _ := strings.Cut(r.URL.Path, "?")
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: "$default", RawPath: path, RawQueryString: r.URL.RawQuery,
		Headers: map[string]string{"host": r.Host}, QueryStringParameters: map[string]string{}, Body: strings.ToValidUTF8(string(body), "\uFFFD"),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			RouteKey: "$default", Stage: "$default", DomainName: r.Host,
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: r.Method, Path: path, Protocol: r.Proto, SourceIP: "127.0.0.1"},
		},
	}
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	label := r.Header.Get("Content-Type")
	text := strings.HasPrefix(label, "application/json") || strings.HasPrefix(label, "text/")
	if len(body) > 0 && !text {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return event
}

// answer writes nothing if it fails. Format 2.0 has no multiValueHeaders, so those are lost.
func answer(w http.ResponseWriter, response events.APIGatewayV2HTTPResponse) (err error) {
	body := []byte(response.Body)
	if response.IsBase64Encoded {
		if body, err = base64.StdEncoding.DecodeString(response.Body); err != nil {
			return err
		}
	}
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	for _, cookie := range response.Cookies {
		w.Header().Add("Set-Cookie", cookie)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body) // the client may have gone
	return nil
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"message":%q}`, http.StatusText(status)) // the client may have gone
}
