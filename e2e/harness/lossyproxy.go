package harness

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
)

// A LossyProxy serves a server under a path prefix, and can lose its answers.
type LossyProxy struct {
	// URL has the prefix, and a final slash.
	URL string
	// LoseNextWrite has the next request other than a GET take effect, and its connection break in place of the answer.
	LoseNextWrite atomic.Bool
}

// NewLossyProxy starts a proxy to the server for one test.
func (s *Server) NewLossyProxy(t testing.TB) *LossyProxy {
	target, err := url.Parse(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	p := &LossyProxy{}
	forward := http.StripPrefix("/ev", httputil.NewSingleHostReverseProxy(target))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && p.LoseNextWrite.Swap(false) {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	// On a kept connection, net/http would repeat a request by itself, and hide whether the client does.
	front.Config.SetKeepAlivesEnabled(false)
	t.Cleanup(front.Close)
	p.URL = front.URL + "/ev/"
	return p
}
