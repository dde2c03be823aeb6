package embedded

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/eventail-dev/eventail/shared/port"
)

func TestAMessageTakenBeforeItsGroupIsToldComesOnce(t *testing.T) {
	for name, finish := range map[string]func(f fixture, taken []port.Received){
		"in flight":    func(fixture, []port.Received) {},
		"acknowledged": func(f fixture, taken []port.Received) { f.ack(port.Retries, taken) },
		"released for later": func(f fixture, taken []port.Received) {
			must(f.t, f.Release(f.t.Context(), port.Retries, port.QueueRetention, taken...))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, vfs.NewMem())
			q := f.queues[port.Retries]
			f.send(port.Retries, "acme", 2, 0) // two, so that the next receive scans

			var taken []port.Received
			var err error
			must(t, f.db.write(t.Context(), operation{apply: func(b *batch) error {
				// Callbacks run in order, so this one runs between the commit and put's own.
				b.onCommit(func() { taken, _, err = q.take(t.Context()) })
				q.put(b, "acme", q.now(), storedMessage{body: "last"})
				return nil
			}}))
			if err != nil || len(taken) != 3 {
				t.Fatalf("got %v and error %v, want all three", taken, err)
			}

			finish(f, taken)
			f.awaitWriter()
			if again := f.drain(port.Retries); len(again) > 0 {
				t.Errorf("got %v again", again)
			}
		})
	}
}
