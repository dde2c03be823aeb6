package sse

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

var heartbeatComment = []byte(": keep-alive\n\n")

// appendFrame needs no escaping: an id, a type and compact JSON hold no line break.
func appendFrame(b []byte, id, name string, data []byte) []byte {
	if id != "" {
		b = append(b, "id: "...)
		b = append(b, id...)
		b = append(b, '\n')
	}
	b = append(b, "event: "...)
	b = append(b, name...)
	b = append(b, "\ndata: "...)
	b = append(b, data...)
	return append(b, "\n\n"...)
}

func appendEvent(b []byte, e *event.Event) []byte { return appendFrame(b, e.ID, e.Type, e.JSON) }

// controlFrame has a data line because a browser dispatches no event without one.
func controlFrame(id, name string) []byte {
	return appendFrame(make([]byte, 0, 96), id, name, []byte("{}"))
}

// shutdownFrame says how long to wait before connecting again (the HTML standard, section 9.2.6).
func shutdownFrame(retry time.Duration) []byte {
	return fmt.Appendf(nil, "event: %s\ndata: {}\nretry: %d\n\n", event.TypeServerShutdown, retry.Milliseconds())
}

// A framed is a commit with each event's frame, ready to copy. It doesn't keep the commit, whose JSON would double its size.
type framed struct {
	frames []frame
	end    eventlog.Cursor
	readAt time.Time
	// size is the length of the events' JSON, and memory all that the value keeps from being collected.
	size, memory int64
}

type frame struct {
	meta   event.Meta
	cursor eventlog.Cursor
	text   []byte
}

func frameCommit(commit *eventlog.Commit) (*framed, error) {
	const overhead = 65 // what a frame adds to an event's JSON and its type: the id and the fields' names
	length, memory := commit.Size(), int(unsafe.Sizeof(framed{}))
	for i := range commit.Summaries {
		meta := &commit.Summaries[i].Meta
		length += overhead + len(meta.Type)
		memory += int(unsafe.Sizeof(frame{})) + textBytes(meta)
	}
	// Grow rounds the capacity up to what the allocator really hands out.
	all := slices.Grow([]byte(nil), length)
	frames := make([]frame, len(commit.Summaries))
	for i := range commit.Summaries {
		summary := &commit.Summaries[i]
		e, err := commit.Event(summary)
		if err != nil {
			return nil, err
		}
		start := len(all)
		all = appendEvent(all, &e)
		frames[i] = frame{summary.Meta, commit.Cursor(summary), all[start:]}
	}
	return &framed{frames, commit.End(), commit.ReadAt, int64(commit.Size()), int64(memory + cap(all))}, nil
}

// textBytes is the memory behind a Meta's strings. Those of a stored commit are cut from one string, with its numbers between them.
func textBytes(m *event.Meta) int {
	const numbers = 32
	return numbers + len(m.Type) + len(m.Namespace) + len(m.Workflow) + len(m.ExecutionID) + len(m.PrincipalID) + len(m.Audience)
}
