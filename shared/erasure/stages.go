package erasure

import (
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/attempt"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// settleTime outlasts every process's copies of a commit, and then an attempt that was begun with one.
	// The margin is for the write of its record, and for clocks that differ.
	settleTime = eventlog.MaxStaleness + attempt.MaxTime + 5*time.Second
	// visibleTime is the part of settleTime that a deletion spends after it has forgotten the subscriptions.
	// That transaction lists them for their purge, and another process may see them gone before it sees them listed.
	visibleTime = 5 * time.Second
	// lateTime outlasts the 24 hours for which a DynamoDB stream keeps a change.
	lateTime = 25 * time.Hour
)

// A stage is a part of an erasure.
type stage struct {
	// name is stored with a job's progress, so it must never change.
	name string
	// step does a short piece of the work, notes that in the job, and reports whether more is left.
	step func(context.Context, *Job) (more bool, err error)
	// thenWait is how long after its end the next stage may begin.
	thenWait time.Duration
}

const stageClose = "close"

func (j *Job) hasFinished(stage string) bool { return slices.Contains(j.Progress.Finished, stage) }

// stagesOf returns a job's stages in their order. The first needs nothing but the tables, since a request begins it.
func (e *Eraser) stagesOf(job *Job) []stage {
	stages := []stage{
		{name: "commits", step: e.rewriteCommits, thenWait: settleTime},
		{name: "inbox", step: ofSubject(e.config.Log.ClearInbox)},
		{name: "responses", step: e.eraseResponses},
		{name: "expired responses", step: e.eraseExpiredResponses},
	}
	if job.Deleted != nil {
		stages = []stage{
			{name: stageClose, step: e.closeOrganization, thenWait: settleTime - visibleTime},
			{name: "erasures", step: e.deleteJobs}, // before the records, which they may write
			{name: "subscriptions", step: ofSubject(e.config.Subscriptions.ForgetSome), thenWait: visibleTime},
			{name: "records", step: e.deleteRecords},
			{name: "commits", step: e.deleteCommits},
			{name: "inbox", step: ofSubject(e.config.Log.ClearInbox)},
			{name: "consumers", step: e.deleteConsumers},
			{name: "catalog", step: ofSubject(e.config.Catalog.DeleteSome)},
			{name: "access", step: ofSubject(e.config.Directory.PurgeSome)},
		}
	}
	var late []stage
	for _, cleaner := range e.config.Cleaners {
		stages = append(stages, stage{name: "clean " + cleaner.Name, step: cleaner.step})
		if cleaner.Late {
			late = append(late, stage{name: "clean again " + cleaner.Name, step: cleaner.step})
		}
	}
	done := stage{name: "done", step: e.finish}
	if len(late) > 0 {
		done.thenWait = lateTime
	}
	return slices.Concat(stages, []stage{{name: "scrub", step: e.scrub}, done}, late)
}

func ofSubject(step func(ctx context.Context, org string) (more bool, err error)) func(context.Context, *Job) (bool, error) {
	return func(ctx context.Context, job *Job) (bool, error) { return step(ctx, job.subject()) }
}

func (c Cleaner) step(ctx context.Context, job *Job) (more bool, err error) {
	next, err := c.Clean(ctx, job.target(), job.Progress.After)
	if err != nil {
		return false, err
	}
	job.Progress.After = next
	return next != "", nil
}

func (e *Eraser) scrub(ctx context.Context, job *Job) (more bool, err error) {
	scrubber := e.config.Backend.Scrubber
	if scrubber == nil {
		return false, nil
	}
	org := job.subject()
	prefixes := append(eventlog.Prefixes(org), record.Prefix(org))
	if job.Deleted != nil {
		prefixes = append(prefixes, e.prefixesOfSettings(org)...)
	}
	return false, scrubber.Scrub(ctx, prefixes...)
}

func (e *Eraser) finish(_ context.Context, job *Job) (more bool, err error) {
	job.DoneAt = e.clock.Now().UTC().Truncate(time.Microsecond)
	return false, nil
}

// doneWrites go with the write that says that the job is done.
func (e *Eraser) doneWrites(ctx context.Context, job *Job) (writes []port.Write, err error) {
	if job.Deleted != nil {
		writes, err = e.config.Directory.FreeID(ctx, *job.Deleted)
	}
	return append(writes, port.Delete(runningKey(job.subject(), job.ID))), err
}
