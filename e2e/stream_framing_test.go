package e2e_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestAStreamIsChunkedUnlessItsClientSpeaksHTTP10(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	admin := server.NewOrg(t)
	open := func(version string) *http.Response {
		conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL(), "http://"))
		if err != nil || conn.SetDeadline(time.Now().Add(harness.Patience)) != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "GET %s %s\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", globalStream, version, admin.Key)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		return response
	}
	modern, old := open("HTTP/1.1"), open("HTTP/1.0")
	defer modern.Body.Close()
	defer old.Body.Close()
	wantEqual(t, "the encodings", [][]string{modern.TransferEncoding, old.TransferEncoding}, [][]string{{"chunked"}, nil})

	event := admin.Publish(t, ofType("a"))
	// A shutdown goes ahead of what a stream has yet to send, so both must have the event first.
	received := map[*http.Response]*bytes.Buffer{modern: {}, old: {}}
	for response, body := range received {
		for !bytes.Contains(body.Bytes(), event.Raw) {
			if _, err := io.CopyN(body, response.Body, 1); err != nil {
				t.Fatalf("got %q (%v), want the event", body, err)
			}
		}
	}
	server.Stop(t, syscall.SIGTERM)
	for response, body := range received {
		_, err := body.ReadFrom(response.Body) // a chunked body without its last chunk is an error
		frames := slices.DeleteFunc(strings.Split(body.String(), "\n\n"), func(frame string) bool { return strings.HasPrefix(frame, ":") })
		if err != nil || len(frames) != 4 || !strings.HasSuffix(frames[1], string(event.Raw)) || !strings.HasPrefix(frames[2], "event: server-shutdown") {
			t.Errorf("got %q (%v), want the opening, the event and the shutdown", body, err)
		}
	}
}

func TestOnlyAStreamThatAsksGetsCheckpoints(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	plain, execution := admin.Stream(t, globalStream+"?event=wanted"), admin.Stream(t, harness.ExecutionPath("run")+"?checkpoints=true")
	global := admin.Stream(t, globalStream+"?event=wanted&checkpoints=true")
	admin.Publish(t, ofType("unwanted"))
	plain.AwaitComment(t)
	var checkpoints []string
	for _, stream := range []*harness.Stream{global, execution} {
		frame := stream.Next(t)
		wantEqual(t, "the heartbeat", frame, harness.Frame{ID: frame.ID, HasID: true, Event: "eventail.checkpoint", Data: []string{"{}"}})
		checkpoints = append(checkpoints, frame.ID)
	}
	next := admin.Publish(t, inExecution("run"))
	admin.WithHeader("Last-Event-ID", checkpoints[0]).Stream(t, globalStream).Want(t, next)
	admin.WithHeader("Last-Event-ID", checkpoints[1]).Stream(t, harness.ExecutionPath("run")).Want(t, next)

	admin.Get(t, globalStream+"?checkpoints=perhaps").WantError(400, "checkpoints")
	admin.Get(t, harness.ExecutionPath("run")+"?checkpoints=true").WantError(400, "checkpoints")
}
