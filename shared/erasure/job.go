package erasure

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

// keptTime is how long a job can be read once it is done.
const keptTime = 30 * 24 * time.Hour

// A Job is one erasure.
type Job struct {
	port.Stored `json:"-"`
	ID          string `json:"id"`
	// Org is the ref of the organization in which it was asked for.
	Org string `json:"org"`
	// By is who asked, and Grant what that principal was allowed then.
	By    access.Ref   `json:"by"`
	Grant access.Grant `json:"grant"`

	// It is of one of these. The ids are sorted.
	EventIDs        []string             `json:"eventIds,omitempty"`
	NamespacePrefix string               `json:"namespacePrefix,omitempty"`
	Deleted         *access.Organization `json:"deleted,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	// DoneAt is zero while it runs.
	DoneAt time.Time `json:"doneAt,omitzero"`
	// Events counts those that it has found so far.
	Events int `json:"events"`

	// Extent is that of the log when the job began. Once the commits are rewritten, it covers only those that had something to erase.
	Extent   eventlog.Extent `json:"extent"`
	Progress progress        `json:"progress"`
	// DueAt is when to work on it next, or zero if nothing is left.
	DueAt time.Time `json:"dueAt,omitzero"`
	// Failures counts the turns in a row that have ended in an error.
	Failures int `json:"failures,omitzero"`
}

// progress is how far a job has come.
type progress struct {
	Finished []string `json:"finished,omitempty"`
	// Stage is the one that has begun, if any. The rest is its own, and starts out empty.
	Stage string `json:"stage,omitempty"`
	// Passed counts the extent's positions that are done, from its end.
	Passed uint64 `json:"passed,omitzero"`
	// Found is the extent of the commits in which events were found.
	Found eventlog.Extent `json:"found,omitzero"`
	// After is the last subscription or principal that is done, or a cleaner's own mark.
	After string `json:"after,omitempty"`
}

func newJob(caller *access.Caller, now time.Time) *Job {
	id := "era_" + strings.ToLower(rand.Text()[:20])
	now = now.UTC().Truncate(time.Microsecond)
	return &Job{
		Stored: port.Stored{Key: jobKey(caller.Org, id)},
		ID:     id, Org: caller.Org, By: caller.Ref, Grant: caller.Grant, CreatedAt: now,
	}
}

// IsDone reports whether the bytes are gone.
func (j *Job) IsDone() bool { return !j.DoneAt.IsZero() }

// subject is the ref of the organization whose data it erases.
func (j *Job) subject() string {
	if j.Deleted != nil {
		return j.Deleted.Ref()
	}
	return j.Org
}

// covers is Target.Covers.
func (j *Job) covers(meta *event.Meta) bool {
	return j.Deleted != nil || j.NamespacePrefix != "" && strings.HasPrefix(meta.Namespace, j.NamespacePrefix) && j.Grant.Reads(meta)
}

// selects is an eventlog.Selector.
func (j *Job) selects(id func() string, meta *event.Meta) bool {
	if len(j.EventIDs) == 0 {
		return j.covers(meta)
	}
	_, named := slices.BinarySearch(j.EventIDs, id())
	return named && j.Grant.Reads(meta)
}

func (j *Job) target() Target {
	return Target{Org: j.subject(), Whole: j.Deleted != nil, Covers: j.covers, RequestedAt: j.CreatedAt}
}

func jobKey(org, id string) port.Key {
	return port.Key{Table: port.State, Partition: "erasures/" + org, Sort: id}
}

// runningKey is of an item that is there for as long as the job runs, so that those can be counted.
func runningKey(subject, id string) port.Key {
	return port.Key{Table: port.State, Partition: "erasures-running/" + subject, Sort: id}
}

const duePartition = "erasures-due"

// A dueEntry lists a job in the index, which is sorted by time.
type dueEntry struct {
	At      time.Time `json:"at"`
	Org     string    `json:"org"`
	ID      string    `json:"id"`
	Subject string    `json:"subject"`
}

func (j *Job) dueKey() port.Key {
	return port.Key{Table: port.State, Partition: duePartition, Sort: schedule.SortableTime(j.DueAt) + "/" + j.ID}
}

// reschedule returns the writes that store the job, unless another process has done so first, and list it as due at a time, or never.
func (j *Job) reschedule(dueAt time.Time) (writes []port.Write) {
	dueAt = dueAt.UTC().Truncate(time.Microsecond)
	if !dueAt.Equal(j.DueAt) {
		if !j.DueAt.IsZero() {
			writes = append(writes, port.Delete(j.dueKey()))
		}
		j.DueAt = dueAt
		if !dueAt.IsZero() {
			writes = append(writes, port.PutJSON(j.dueKey(), dueEntry{dueAt, j.Org, j.ID, j.subject()}))
		}
	}
	put := port.PutJSON(j.Key, j).If(j.Version)
	switch {
	case j.Version == port.Absent:
		writes = append(writes, port.PutJSON(runningKey(j.subject(), j.ID), struct{}{}))
	case j.IsDone():
		put = put.Until(j.DoneAt.Add(keptTime))
	}
	j.Version = put.Version
	return append(writes, put)
}
