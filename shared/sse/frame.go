package sse

import (
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

const heartbeat = ": keep-alive\n\n"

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

// appendControl has a data line because a browser dispatches no event without one.
func appendControl(b []byte, id, name string) []byte { return appendFrame(b, id, name, []byte("{}")) }

// A framed is a commit with each event's frame, ready to copy.
type framed struct {
	*eventlog.Commit
	frames [][]byte
}

func frame(commit *eventlog.Commit) (framed, error) {
	const overhead = 100 // what a frame adds to an event's JSON, with a short type
	all := make([]byte, 0, commit.Size()+overhead*len(commit.Summaries))
	frames := make([][]byte, len(commit.Summaries))
	for i := range commit.Summaries {
		e, err := commit.Event(&commit.Summaries[i])
		if err != nil {
			return framed{}, err
		}
		start := len(all)
		all = appendEvent(all, &e)
		frames[i] = all[start:]
	}
	return framed{commit, frames}, nil
}
