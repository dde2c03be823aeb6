package cli_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// A forwardedPort accepts connections and drops them until something is behind it, as Docker's do.
type forwardedPort struct {
	net.Listener
	reset   bool
	isUp    atomic.Bool
	dropped atomic.Int32
}

func (p *forwardedPort) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil || p.isUp.Load() {
			return conn, err
		}
		if p.reset {
			_ = conn.(*net.TCPConn).SetLinger(0)
		}
		_ = conn.Close()
		p.dropped.Add(1)
	}
}

func TestListenHoldsEventsWhileAPortDropsConnections(t *testing.T) {
	t.Parallel()
	for name, reset := range map[string]bool{"closed": false, "reset": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh, _ := newOrg(t)
			receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			port := &forwardedPort{Listener: receiver.Listener, reset: reset}
			receiver.Listener = port
			receiver.Start()
			t.Cleanup(receiver.Close)

			listen := sh.start("listen --forward-to " + receiver.URL)
			listen.await("Ready")
			first, second := sh.field("publish job.first", "id"), sh.field("publish job.second", "id")
			harness.Eventually(t, "a second try", func() bool { return port.dropped.Load() >= 2 })
			port.isUp.Store(true)
			listen.await(second)

			sent := listen.interrupt()
			wantLines(t, sent, 2)
			if strings.Count(sent, "200 OK") != 2 || strings.Index(sent, first) > strings.Index(sent, second) {
				t.Errorf("want both events, in order:\n%s", sent)
			}
			// A reset that overtakes the dial is a failure to connect, which has a hint of its own.
			if notes := listen.printed(); !strings.Contains(notes, "Holding "+first) || strings.Count(notes, "--cursor "+first) > 1 {
				t.Errorf("want the cause once:\n%s", notes)
			}
		})
	}
}

func TestListenSaysHowToSkipAnEventThatCrashesTheReceiver(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	var crashes atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-ProfessorX-Event-Type") == "job.poison" {
			crashes.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(receiver.Close)
	listen := sh.start("listen --forward-to " + receiver.URL)
	listen.await("Ready")
	poison, next := sh.field("publish job.poison", "id"), sh.field("publish job.next", "id")
	harness.Eventually(t, "a third try", func() bool { return crashes.Load() >= 3 })
	wantLines(t, listen.interrupt(), 0)
	if notes := listen.printed(); strings.Count(notes, "--cursor "+poison) != 1 {
		t.Errorf("want the hint once:\n%s", notes)
	}

	listen = sh.start("listen --forward-to " + receiver.URL + " --cursor " + poison)
	listen.await(next)
	wantLines(t, listen.interrupt(), 1)
}

func TestListenHoldsAnEventAndNamesTheCause(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	selfSigned := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	t.Cleanup(selfSigned.Close)
	plain := harness.NewReceiver(t, harness.Accept)
	id := sh.field("publish job.done", "id")

	for target, hint := range map[string]string{
		selfSigned.URL: "--skip-verify",
		strings.Replace(plain.URL, "http:", "https:", 1): "forward to http://",
		// A name with an empty label fails without a query.
		"no..host:3000": "Check the host's name",
	} {
		listen := sh.start("listen --event " + id + " --forward-to " + target)
		listen.await("Holding " + id)
		listen.await(hint)
	}
	sh.ok("listen --skip-verify --event "+id+" --forward-to "+selfSigned.URL, "200 OK")
}

func TestListenTellsABrokenAnswerFromAnotherProtocol(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	id := sh.field("publish job.done", "id")
	listenTo := func(answer string) string {
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, answer)
				_ = conn.Close()
			}
		}))
		t.Cleanup(receiver.Close)
		return "listen --event " + id + " --forward-to " + receiver.URL
	}
	sh.fails(1, listenTo("HTTP/1.1 200 OK\r\nno colon\r\n\r\n"), "headers are invalid")
	sh.start(listenTo("-ERR unknown command\r\n")).await("Holding " + id)
}

func TestListenReadsItsTargetAsTheServerDoes(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	requested := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		host, _, _ := net.SplitHostPort(request.Host)
		user, password, _ := request.BasicAuth()
		requested <- user + password + " " + host + request.RequestURI
	}))
	t.Cleanup(receiver.Close)
	_, port, err := net.SplitHostPort(receiver.Listener.Addr().String())
	must(t, err)
	again := "listen --event " + sh.field("publish job.done", "id") + " --forward-to "

	for target, want := range map[string]string{
		"App.localhost:" + port + `/hook?q="é"#top`:           " app.localhost/hook?q=%22%C3%A9%22",
		"localhost:" + port + "/?next=https://example.com":    " localhost/?next=https://example.com",
		"\u200bHTTP://me:s%40id@127.0.0.1:" + port + "\u200b": "mes@id 127.0.0.1/",
	} {
		sh.ok(again+target, "200 OK")
		if got := <-requested; got != want {
			t.Errorf("%q requested %q, want %q", target, got, want)
		}
	}
	sh.fails(2, again+"localhost:"+port+"/100%", "write %25")
	sh.fails(2, again+port, "no host")
}
