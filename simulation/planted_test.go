//go:build planted

package simulation

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// A bug is a change to one file under shared/, and the failure that must come of it.
type bug struct {
	name, file, right, wrong, symptom string
}

var bugs = []bug{
	{
		name: "a reader skips a hole", file: "eventlog/commits.go",
		right:   "for _, commit := range commits {",
		wrong:   "for _, commit := range commits {\nif commit == nil { first++; continue }",
		symptom: "(poller|stream) skipped",
	},
	{
		name: "a writer retries a lost answer at a new position", file: "eventlog/committer.go",
		right:   "won, resolveErr := l.resolveWrite(ctx, p)",
		wrong:   "won, resolveErr := false, error(nil)",
		symptom: "recorded more than once|refused, but recorded",
	},
	{
		name: "a sweep deletes before it queues", file: "delivery/schedule/due.go",
		right:   "if err := q.Send(ctx, queue, messages...); err != nil {",
		wrong:   "for _, key := range entries { _ = q.Tables.Write(ctx, port.Delete(key)) }\nif err := q.Send(ctx, queue, messages...); err != nil {",
		symptom: "is in no queue|neither a success nor a visible failure",
	},
	{
		name: "a dispatch uses today's selection", file: "delivery/dispatch/dispatch.go",
		right:   "sub.At(commit.Position)",
		wrong:   "*sub.Current()",
		symptom: "did not select at the time|is in no queue",
	},
	{
		name: "a follow-up is not repeated after a crash", file: "delivery/unordered/unordered.go",
		right:   "return w.followUp(ctx, j.request.Sub, j.task, j.record)",
		wrong:   "if j.request.Outcome == nil { return nil }\nreturn w.followUp(ctx, j.request.Sub, j.task, j.record)",
		symptom: "is in no queue|neither a success nor a visible failure|one eventail",
	},
	{
		name: "an attempt does not ask again what the owner may see", file: "delivery/attempt/attempt.go",
		right:   "case !sub.By.Sees(&e.Meta):",
		wrong:   "case false:",
		symptom: "its owner may not see",
	},
	{
		name: "a notice has no idempotency key", file: "delivery/notice/notice.go",
		right:   "IdempotencyKey: key,",
		wrong:   "",
		symptom: "one eventail",
	},
	{
		name: "a request does not wait for its slot", file: "delivery/unordered/permit.go",
		right:   "jobs[i].request.Slot = slot",
		wrong:   "_, _ = i, slot",
		symptom: "over its rate limit",
	},
	{
		name: "a cursor's lease is ignored", file: "delivery/ordered/worker.go",
		right:   "return c.LeaseUntil.After(w.Clock.Now())",
		wrong:   "return false",
		symptom: "two requests at once|out of order",
	},
	{
		name: "a failure lets the next event through", file: "delivery/ordered/cursor.go",
		right:   "c.Failures, c.RetryAt = c.Failures+1, decision.RetryAt",
		wrong:   "c.finish(n)",
		symptom: "out of order",
	},
	{
		name: "an outbox record has no idempotency key", file: "ingest/read.go",
		right:   `draft.IdempotencyKey == "" {`,
		wrong:   "false {",
		symptom: "outbox's events",
	},
	{
		name: "a named cursor's failed write is acknowledged", file: "consumer/consumer.go",
		right:   "return s.tables.Write(ctx, put)",
		wrong:   "_ = s.tables.Write(ctx, put)\nreturn nil",
		symptom: "not where it was put",
	},
	{
		name: "a retired type is let through", file: "catalog/rules.go",
		right:   "case t.Status == Retired:",
		wrong:   "case false:",
		symptom: "with a retired type",
	},
	{
		name: "a fault is taken for a bad record", file: "ingest/ingest.go",
		right:   "problem.CodeInvalid,",
		wrong:   "problem.CodeInvalid, problem.CodeUnavailable, problem.CodeRateLimited,",
		symptom: "good, but was set aside|outbox's events",
	},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			// Any change to the product's calls deals each seed other faults, so the run goes on until the symptom shows.
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", b.overlay(t), "-vet", "off", "-run", "TestNothingIsLost", ".",
				"-seeds", "2000", "-symptom", b.symptom)
			output, err := run.CombinedOutput()
			caught := regexp.MustCompile(`seed \d+: .*(` + b.symptom + `).*`).Find(output)
			if err == nil || caught == nil {
				t.Fatalf("want a failure that says %q, got:\n%s", b.symptom, output)
			}
			t.Logf("%s", caught)
		})
	}
}

// overlay writes a copy of the file with the bug in it, and returns the file that tells go to build with that copy.
func (b bug) overlay(t *testing.T) string {
	original := servicetest.Must(filepath.Abs(filepath.Join("..", "shared", b.file)))(t)
	source := string(servicetest.Must(os.ReadFile(original))(t))
	if n := strings.Count(source, b.right); n != 1 {
		t.Fatalf("%s holds %q %d times, not once: plant the bug anew", b.file, b.right, n)
	}
	planted, overlay := filepath.Join(t.TempDir(), "planted.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements := servicetest.Must(json.Marshal(map[string]any{"Replace": map[string]string{original: planted}}))(t)
	servicetest.Check(t, os.WriteFile(planted, []byte(strings.Replace(source, b.right, b.wrong, 1)), 0o600))
	servicetest.Check(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}
