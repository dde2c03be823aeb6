// Package harness drives real Eventail processes from the outside, over HTTP alone.
//
// It imports none of the product, so a suite built on it checks what a client sees. Everything listens on
// loopback and is stopped when its test ends, or by [Main]. Helpers that take a testing.TB fail that test, and so
// belong on its goroutine; other goroutines use [Client.Send].
//
// EVENTAIL_TEST_BACKEND chooses the backend (embedded, the default; aws; or stack, which is aws behind
// Lambda's events: see e2e/stackhost), and EVENTAIL_TEST_DATA names a folder of public test files.
package harness

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = 60 * time.Second

// scratch holds the binary and each server's data and logs until Main returns.
var scratch string

// Main runs a package's tests and cleans up after them. Call it from TestMain and exit with its result.
func Main(m *testing.M) int {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}
	return code
}

func run(m *testing.M) (code int, err error) {
	if selected, err = chooseBackend(); err != nil {
		return 0, err
	}
	// The tests mostly wait, so one for each core would be too few. The command line, parsed later, still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(selected.parallelTests)); err != nil {
		return 0, err
	}
	if scratch, err = os.MkdirTemp("", "eventail-e2e-"); err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// Keeps the servers from replacing the developer's pointer to the last local server.
	if err := os.Setenv("EVENTAIL_CACHE_DIR", scratch); err != nil {
		return 0, err
	}
	code = m.Run()
	err = stopShared()
	return code, errors.Join(err, closeWatched())
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("waited %s for %s", Patience, what)
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; !done(); pause = min(pause+pause/4, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// unique returns a name that no other test or run uses.
func unique(prefix string) string {
	return prefix + strings.ToLower(rand.Text()[:12])
}

// excerpt keeps a large body from burying a failure's message.
func excerpt(body []byte) string {
	const most = 600
	if len(body) <= most {
		return string(body)
	}
	return fmt.Sprintf("%s… (%d bytes)", body[:most], len(body))
}
