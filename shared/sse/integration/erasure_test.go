package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/erasure"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/sse"
)

// eraseElsewhere has another process erase events, until that is done.
func (f *fixture) eraseElsewhere(ids ...string) {
	other := service.Around(core.New(f.backend, core.Config{}))
	_, err := other.Erasures.Erase(f.Context(), f.admin, erasure.Request{EventIDs: ids}, "")
	f.must(err)
	f.must(other.Erasures.Work(f.Context(), time.Now().Add(time.Minute)))
}

// data returns the next frame's data, or all that is left if the stream ends inside it.
func (c client) data() (text string, whole bool) {
	for c.lines.Scan() {
		if c.lines.Text() == "" && text != "" {
			return text, true
		}
		if value, ok := strings.CutPrefix(c.lines.Text(), "data: "); ok {
			text = value
		}
	}
	return text, false
}

func (c client) wantErased() {
	c.Helper()
	if text, whole := c.data(); !whole || !strings.HasSuffix(text, `"data":null,"erased":true}`) {
		c.Errorf("got %.200s…, want an erased event", text)
	}
}

func TestAStreamsBuffersServeNoErasedBytes(t *testing.T) {
	withHub(t, func(f *fixture) {
		reader := f.open(sse.Request{}) // which keeps the ring
		go func() {
			for reader.lines.Scan() {
			}
		}()
		ids := f.publish(2)
		f.eraseElsewhere(ids[1])
		f.open(sse.Request{LastEventID: ids[0]}).wantErased()
	})
}

func TestAClientThatStallsInsideAnErasedEventNeverGetsItsRest(t *testing.T) {
	withHub(t, func(f *fixture) {
		first := f.publish(1)[0]
		stalled := f.open(sse.Request{})
		f.eraseElsewhere(f.publish(1)...)
		// The write that was waiting holds 512 bytes of its 2,000.
		if text, whole := stalled.data(); whole || len(text) > 512 {
			f.Errorf("got %d bytes, and the frame's end: %t; want the stream to end inside it", len(text), whole)
		}
		f.open(sse.Request{LastEventID: first}).wantErased()
	})
}
