package harness

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// AdminKey is the first admin's key, unless a server generates its own.
const AdminKey = "eventail-test-admin-key-0123456789"

// Attempts is how often a failing webhook is tried under the default Options.
const Attempts = 3

// Options are the ways in which a test's own server differs from the shared one.
type Options struct {
	RetrySchedule       string // default "1s,1s", since SQS delays by whole seconds
	Retention           time.Duration
	RefuseLocalWebhooks bool
	GenerateAdminKey    bool
	Flags               []string // more flags, which only some backends may know
	ServeFlags          []string // more flags, which the operator's commands don't take
	Env                 []string // more variables for the server
	OpenFiles           int      // a cap on the server's descriptors
}

// A Server is a deployment and the `eventail serve` process that currently runs it.
type Server struct {
	options    Options
	deployment deployment
	process    *process
	stopped    bool
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Shared returns the server that tests share, each in an organization of its own. Main stops it.
func Shared(t testing.TB) *Server {
	t.Helper()
	binary := built(t, selected.server)
	shared.once.Do(func() {
		shared.server = newServer(Options{}, unique("e2e-"))
		shared.err = shared.server.launch(binary)
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

func stopShared() error {
	if shared.server == nil || shared.err != nil {
		return nil
	}
	return shared.server.process.stop(syscall.SIGTERM)
}

// NewOrg creates an organization on the shared server and returns its admin.
func NewOrg(t testing.TB) *Client {
	t.Helper()
	return Shared(t).NewOrg(t)
}

// Start runs a server for this test alone.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	return newServer(options, unique("e2e-")).startFor(t)
}

// StartPeer runs a second process on the same deployment, which the embedded backend can't share.
func (s *Server) StartPeer(t testing.TB) *Server {
	t.Helper()
	return newServer(s.options, s.deployment.name).startFor(t)
}

func newServer(options Options, name string) *Server {
	return &Server{options: options, deployment: deployment{name, filepath.Join(scratch, unique("data-"))}}
}

func (s *Server) startFor(t testing.TB) *Server {
	t.Helper()
	s.Restart(t)
	t.Cleanup(func() {
		if !s.stopped {
			s.Stop(t, syscall.SIGTERM)
		}
		if t.Failed() {
			t.Logf("the server's warnings and errors:\n%s", s.process.troubles())
		}
	})
	return s
}

func (s *Server) launch(binary string) error {
	process, err := startProcess(s.command(binary))
	if err != nil {
		return err
	}
	s.process, s.stopped = process, false
	return nil
}

func (s *Server) command(binary string) *exec.Cmd {
	args := []string{
		"serve", "--listen", "127.0.0.1:0", "--data", s.DataDir(),
		"--retry-schedule", cmp.Or(s.options.RetrySchedule, "1s,1s"),
	}
	if !s.options.RefuseLocalWebhooks {
		args = append(args, "--allow-local-webhooks")
	}
	if s.options.Retention != 0 {
		args = append(args, "--retention", s.options.Retention.String())
	}
	adminKey := AdminKey
	if s.options.GenerateAdminKey {
		adminKey = ""
	}
	cmd := exec.Command(binary, slices.Concat(args, selected.flags(s.deployment), s.options.Flags, s.options.ServeFlags)...)
	if s.options.OpenFiles != 0 {
		// This sets the hard limit too, to which Go raises the soft one.
		script := fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, s.options.OpenFiles)
		cmd = exec.Command("sh", append([]string{"-c", script}, cmd.Args...)...)
	}
	cmd.Env = append(os.Environ(), "EVENTAIL_ADMIN_KEY="+adminKey, "AWS_EC2_METADATA_DISABLED=true")
	cmd.Env = append(cmd.Env, s.options.Env...)
	return cmd
}

// Stop sends the signal and waits for the exit, which must be clean unless the signal is os.Kill.
func (s *Server) Stop(t testing.TB, signal os.Signal) {
	t.Helper()
	s.stopped = true
	// A connection that was dialled and never used holds up net/http's graceful stop for five seconds.
	httpClient.CloseIdleConnections()
	if err := s.process.stop(signal); err != nil && signal != os.Kill {
		t.Error(err)
	}
}

// Restart runs a stopped server again, on a new port. Its clients follow it there.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if err := s.launch(built(t, selected.server)); err != nil {
		t.Fatal(err)
	}
}

// URL is the base URL, with no slash at its end.
func (s *Server) URL() string { return s.process.url }

// PID is the id of the latest process.
func (s *Server) PID() int { return s.process.cmd.Process.Pid }

// DataDir is the folder given as --data.
func (s *Server) DataDir() string { return s.deployment.dataDir }

// Stdout is what the latest process has printed.
func (s *Server) Stdout() string { return readOutput(s.process.stdout) }

// Logs is what the latest process has logged.
func (s *Server) Logs() string { return readOutput(s.process.stderr) }

// Stored returns the bytes that a stopped server keeps at rest, in no particular order, and what its commits unpack to.
func (s *Server) Stored(t testing.TB) string {
	t.Helper()
	stored, err := selected.dump(t.Context(), s.deployment)
	if err != nil {
		t.Fatal(err)
	}
	return string(stored) + unpackFrames(t, stored)
}

// Client returns a client that sends the key, or no Authorization header if it is empty.
func (s *Server) Client(key string) *Client { return &Client{server: s, Key: key} }

// NewOrg creates an organization and returns its admin.
func (s *Server) NewOrg(t testing.TB) *Client {
	t.Helper()
	var created Key
	s.Client(AdminKey).Post(t, "/v1/organizations", Object{"id": unique("org-")}).Want(http.StatusCreated).Into(&created)
	return s.Client(created.Key)
}
