package integration_test

import (
	"errors"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/sse"
)

func TestAQuietStreamResumesFromItsCheckpointAndRescansNothing(t *testing.T) {
	requests := map[string]sse.Request{
		"filtered":  {Checkpoints: true, Filter: event.Filter{Types: []string{"other"}}},
		"execution": {Checkpoints: true, ExecutionID: "other"},
	}
	for name, request := range requests {
		for log, published := range map[string][2]int{"empty": {0, 0}, "quiet": {1, 0}, "busy": {1, 1}} {
			t.Run(name+" in a log that is "+log, func(t *testing.T) {
				withRetention(t, 30*time.Second, func(f *fixture) {
					f.publish(published[0])
					opened, err := f.core.Log.End(f.Context(), f.admin.Org)
					f.must(err)
					c, checkpoint := f.open(request), ""
					for range 4 {
						f.publish(published[1])
						var frame string
						if checkpoint, frame = c.next(); frame != "eventail.checkpoint" {
							f.Fatalf("the heartbeat is %q", frame)
						}
					}
					if _, err := f.core.Log.Resume(f.Context(), f.admin.Org, opened.Token(f.admin.Org)); !errors.Is(err, eventlog.ErrCursorExpired) {
						f.Fatalf("where the stream opened has not expired, so the test shows nothing: %v", err)
					}
					time.Sleep(25 * time.Second)
					missed := f.publish(1)
					f.open(sse.Request{LastEventID: checkpoint}).wantEvents(missed)
				})
			})
		}
	}
}

func TestACheckpointNeverPassesAnEventThatWasNotSent(t *testing.T) {
	for name, executionID := range map[string]string{"the log": "", "an execution": "run"} {
		t.Run(name, func(t *testing.T) {
			withHub(t, func(f *fixture) {
				ids := f.publish(1000)
				c := f.open(sse.Request{Checkpoints: true, ExecutionID: executionID, LastEventID: ids[0]})
				inReplay := 0
				for ids = ids[1:]; len(ids) > 0; time.Sleep(100 * time.Millisecond) {
					id, frame := c.next()
					if frame != "eventail.checkpoint" {
						ids = ids[1:]
						continue
					}
					inReplay++
					f.open(sse.Request{ExecutionID: executionID, LastEventID: id}).wantEvents(ids[:1])
				}
				if inReplay == 0 {
					f.Error("no checkpoint came during the replay")
				}
			})
		})
	}
}
