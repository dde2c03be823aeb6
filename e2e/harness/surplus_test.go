package harness

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// A recordedTest notes its failures instead of failing, and ends when it is told to.
type recordedTest struct {
	testing.TB
	failures []string
	cleanup  func()
}

func (r *recordedTest) Error(args ...any) { r.failures = append(r.failures, fmt.Sprint(args...)) }
func (r *recordedTest) Failed() bool      { return len(r.failures) > 0 }
func (r *recordedTest) Cleanup(f func())  { r.cleanup = f }

func TestASurplusWebhookFails(t *testing.T) {
	// Each letter is a webhook's body. The receiver is told to expect one, between before and during.
	for name, test := range map[string]struct {
		mayRepeat             bool
		before, during, after string
		recount               int
		failsTest, failsRun   bool
	}{
		"none":                            {before: "a"},
		"before the count":                {before: "ab", failsTest: true},
		"later in the test":               {before: "a", during: "b", failsTest: true},
		"after the test":                  {before: "a", after: "b", failsRun: true},
		"counted again":                   {before: "a", during: "b", recount: 2},
		"after a second count":            {before: "a", during: "b", recount: 2, after: "c", failsRun: true},
		"a repeat later in the test":      {before: "a", during: "a", failsTest: true},
		"a repeat after the test":         {before: "a", after: "a", failsRun: true},
		"repeats where they may happen":   {mayRepeat: true, before: "a", during: "a", after: "a"},
		"another event behind a repeat":   {mayRepeat: true, before: "a", during: "ab", failsTest: true},
		"another event after such a test": {mayRepeat: true, before: "a", after: "b", failsRun: true},
	} {
		t.Run(name, func(t *testing.T) {
			selected = backend{mayRepeat: test.mayRepeat}
			recorded := &recordedTest{TB: t}
			receiver := NewReceiver(recorded, Accept)

			postEach(t, receiver, test.before)
			receiver.Exactly(recorded, 1)
			postEach(t, receiver, test.during)
			if test.recount > 0 {
				receiver.Exactly(recorded, test.recount)
			}
			recorded.cleanup()
			postEach(t, receiver, test.after)
			err := closeWatched()

			if recorded.Failed() != test.failsTest {
				t.Errorf("the test's failures are %q, want any: %t", recorded.failures, test.failsTest)
			}
			if (err != nil) != test.failsRun {
				t.Errorf("the run's error is %v, want one: %t", err, test.failsRun)
			}
			if err != nil && !strings.Contains(err.Error(), t.Name()) {
				t.Errorf("%q doesn't name the test", err)
			}
		})
	}
}

func postEach(t *testing.T, receiver *Receiver, bodies string) {
	t.Helper()
	for _, body := range bodies {
		response, err := http.Post(receiver.URL, "text/plain", strings.NewReader(string(body)))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
	}
}
