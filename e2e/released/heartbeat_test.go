//go:build released

package released

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// holdStreams keeps each client on each kind of stream until a heartbeat has passed. Each must print the
// event before it and the event after it, print nothing else, and need no second connection.
func (s suites) holdStreams(t *testing.T) {
	const execution = "held"
	binaries := t.TempDir()
	run(t, s.tree, "go", "build", "-o", binaries, "./cmd/eventail", "./examples/follow")
	server := harness.Start(t, harness.Options{})
	followers := []*follower{s.follow(t, server, filepath.Join(binaries, "eventail"), "tail", "--json")}
	for _, program := range [][]string{
		{filepath.Join(binaries, "follow")},
		{"node", filepath.Join(s.typeScript(), "build/test/follow.js")},
		{"python", filepath.Join(s.python(), "examples/follow.py")},
	} {
		followers = append(followers, s.follow(t, server, program...), s.follow(t, server, append(program, execution)...))
	}

	var published []string
	publish := func() {
		id := server.Client(harness.AdminKey).Publish(t, harness.Object{"type": "tick", "executionId": execution}).ID
		published = append(published, id)
		for _, f := range followers {
			f.await(t, "its line for "+id, func() bool { return strings.Contains(f.stdout.String(), id) })
		}
	}
	awaitFrames := func(what string, n int) {
		for _, f := range followers {
			f.await(t, what, func() bool { return strings.Count(f.received.String(), "\n\n") >= n })
		}
	}
	awaitFrames("the stream to open", 1)
	publish()
	awaitFrames("a heartbeat", 3) // after the opening frame and the event
	publish()

	for _, f := range followers {
		lines := slices.Collect(strings.Lines(f.stdout.String()))
		if !slices.EqualFunc(lines, published, strings.Contains) || f.streams() != 1 {
			t.Errorf("%q opened %d streams and printed %q, want one stream and %q\n%s", f.args, f.streams(), lines, published, &f.stderr)
		}
	}
}

// A follower is a running client, and the bytes that the server has sent it.
type follower struct {
	args                     []string
	stdout, stderr, received transcript
	exited                   atomic.Bool
}

func (s suites) follow(t *testing.T, server *harness.Server, args ...string) *follower {
	f := &follower{args: args}
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Stdout, command.Stderr = &f.stdout, &f.stderr
	command.Env = append(os.Environ(),
		"EVENTAIL_URL="+relay(t, server, &f.received), "EVENTAIL_API_KEY="+harness.AdminKey, "PYTHONPATH="+filepath.Join(s.python(), "src"))
	must(t, command.Start())
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_ = command.Wait() // any end before the test's is a failure, which await reports
		f.exited.Store(true)
	})
	t.Cleanup(waiting.Wait)
	return f
}

func (f *follower) streams() int { return strings.Count(f.received.String(), "event: stream-open") }

func (f *follower) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	harness.Eventually(t, what+" in "+strings.Join(f.args, " "), func() bool { return f.exited.Load() || done() })
	if f.exited.Load() {
		t.Fatalf("%q ended while waiting for %s:\n%s%s", f.args, what, &f.stdout, &f.stderr)
	}
}

// relay returns a URL for the server, and copies all that it answers there to received. It passes on
// bytes rather than requests, so that the client reads the server's own framing.
func relay(t *testing.T, server *harness.Server, received io.Writer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, strings.TrimPrefix(server.URL(), "http://"), received)
		}
	}()
	return "http://" + listener.Addr().String()
}

// forward leaves errors for the client to report, as a lost connection.
func forward(client net.Conn, address string, received io.Writer) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(io.MultiWriter(received, client), server)
}

// A transcript is text that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
