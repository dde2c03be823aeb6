package simulation

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// This file is the ledger's part for erasures: what each may and must erase, and whether storage agrees.

// The search must find these copies before an erasure, or it says little that it finds none afterwards.
const (
	foundInCommit   occurrence = "bytes that are to be erased are found in commit"
	foundInEntry    occurrence = "bytes that are to be erased are found in execution"
	foundInRecord   occurrence = "bytes that are to be erased are found in delivery"
	foundInRejected occurrence = "bytes that are to be erased are found in rejected"
	sparedNeighbour occurrence = "a commit is rewritten with some of its events unchanged"
	sparedUnseen    occurrence = "an erasure names an event that its caller may not see"
)

// An erasureJob is an erasure as its caller asked for it. Only its id and its end are taken from storage.
type erasureJob struct {
	org *organization
	by  *principal
	// It is of one of these.
	eventIDs []string
	prefix   string
	whole    bool

	asked time.Time
	// acknowledged is that of org, when it was asked for.
	acknowledged int

	// id is empty until it is stored. required are the events that it must erase, and rejected the canaries of those that were set aside.
	id       string
	required []*logEvent
	rejected []string
	done     bool
}

// A storedErasure is one stored version of an erasure.
type storedErasure struct {
	Org     string             `json:"org"`
	Deleted storedOrganization `json:"deleted"`
	DoneAt  time.Time          `json:"doneAt"`
}

// covers is the rule of docs/erasure.md. The service's own events are never erased.
func (j *erasureJob) covers(e *eventFields) bool {
	asked := slices.Contains(j.eventIDs, e.ID) || j.prefix != "" && strings.HasPrefix(e.Namespace, j.prefix)
	return asked && !e.isServiceEvent() && j.by.sees(e, "")
}

func (w *world) anyErasureCovers(org *organization, e *eventFields) bool {
	for _, job := range w.erasures {
		if job.org == org && job.covers(e) {
			return true
		}
	}
	return false
}

func (w *world) noteErasure(id string, stored storedErasure) {
	job := w.erasures[id]
	if job == nil {
		org := w.orgs[stored.Org]
		if stored.Deleted.ID != "" {
			org = w.orgs[stored.Deleted.ref()]
		}
		job = org.asking
		if job == nil || job.id != "" {
			w.failf("an erasure of %s was started that nobody asked for, or twice", org.name)
			return
		}
		job.id, w.erasures[id] = id, job
		w.noteErasureBegun(job)
	}
	if !stored.DoneAt.IsZero() && !job.done {
		w.noteErasureDone(job)
	}
}

// noteErasureBegun lets an erasure reach the events that are stored by now. It must reach those that were acknowledged before it was asked for.
func (w *world) noteErasureBegun(job *erasureJob) {
	if job.whole {
		w.noteDeletion(job.org)
		return
	}
	sought := map[string]bool{}
	for _, e := range job.org.events {
		switch {
		case job.covers(&e.eventFields):
			e.erasable = true
			if e.number < job.acknowledged {
				job.required, sought[e.Data.Canary] = append(job.required, e), true
			}
		case slices.Contains(job.eventIDs, e.ID):
			w.seen[sparedUnseen]++
		}
	}
	for _, e := range w.outbox.badEvents {
		setAside := !e.passed.IsZero() && job.asked.Sub(e.passed) > 2*maxSkew
		if job.org.name == firstOrg && setAside && job.covers(&e.eventFields) {
			job.rejected, sought[e.Data.Canary] = append(job.rejected, e.Data.Canary), true
		}
	}
	w.search(func(canary, place string) {
		if sought[canary] {
			w.seen[occurrence("bytes that are to be erased are found in "+place)]++
		}
	})
}

// noteErasureDone runs at the first moment at which anybody could be told so. From then on, each write is searched too.
func (w *world) noteErasureDone(job *erasureJob) {
	job.done = true
	canaries := slices.Clone(job.rejected)
	if job.whole {
		canaries = job.org.canaries
	}
	for _, e := range job.required {
		// Only its commit says what an event's namespace was, and who could see it.
		if w.fresh(e) || job.prefix == "" && job.by.has("*") {
			canaries = append(canaries, e.Data.Canary)
		}
	}
	for _, canary := range canaries {
		w.gone[canary] = true
	}
	w.search(w.checkNotErased)
}

// noteRewrite checks a commit that has replaced another. All must be as it was, but for the data of events that an erasure may reach.
func (w *world) noteRewrite(write port.Write, before port.Item) {
	org := w.orgs[orgOf(write.Key)]
	commit, events := w.unpack(write.Item)
	if commit == nil {
		return
	}
	originals := slices.DeleteFunc(slices.Clone(org.events), func(e *logEvent) bool { return e.position != commit.Position })
	switch {
	case !write.Quiet:
		w.failf("commit %d of %s was rewritten, and is dispatched again", commit.Position, org.name)
	case len(events) != len(originals) || !commit.RecordedAt.Equal(originals[0].recordedAt) || !write.Expires.Equal(before.Expires):
		w.failf("a rewrite changed the size, the time or the expiry of commit %d of %s", commit.Position, org.name)
		return
	}
	for i, e := range originals {
		intact := bytes.Equal(events[i].JSON, e.json)
		switch {
		case events[i].ID != e.ID || !intact && !bytes.Equal(events[i].JSON, withoutData(e.json)):
			w.failf("a rewrite changed the place or the bytes of %s: %s", e, events[i].JSON)
		case !intact && !e.erasable:
			w.failf("%s was erased, which nobody who may see it asked for", e)
		case intact && e.erased:
			w.failf("a rewrite brought back the data of %s", e)
		case intact:
			w.seen[sparedNeighbour]++
		}
		e.erased = !intact
	}
}
