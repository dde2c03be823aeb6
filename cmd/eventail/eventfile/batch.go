package eventfile

import (
	"crypto/sha256"
	"fmt"
	"io"
	"iter"

	"github.com/eventail-dev/eventail/shared/event"
)

// These decide the keys: with other values, a rerun would repeat what an earlier version recorded.
const (
	batchEvents = 500
	// A request takes 1 MiB. Half leaves room for any last event, so a cut never depends on what follows it.
	batchBytes = 512 << 10
)

// A Batch is a run of events that one request could hold.
type Batch struct {
	Entries []Entry
	// Erased counts the exported events that were left out because they are erased. Published, they would look like real ones.
	Erased int
	// full says that the batch ends here whatever is added to the file.
	full bool
}

// Batches yields a file's valid events. An error withholds the unfinished batch before it, so that a small file with
// a mistake records nothing. Another seed gives other idempotency keys.
func Batches(file io.Reader, seed string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		var (
			batch Batch
			size  int
		)
		running := sha256.New()
		running.Write(fmt.Appendf(nil, "%q", seed))
		for entry, err := range Entries(file) {
			if err == nil {
				err = entry.check()
			}
			if err != nil {
				yield(Batch{}, err)
				return
			}
			if entry.erased {
				batch.Erased++
				continue
			}
			running.Write(entry.JSON)
			running.Sum(entry.history[:0])
			batch.Entries, size = append(batch.Entries, entry), size+len(entry.JSON)
			batch.full = len(batch.Entries) == batchEvents || size >= batchBytes
			if batch.full {
				if !yield(batch, nil) {
					return
				}
				batch, size = Batch{}, 0
			}
		}
		if len(batch.Entries) > 0 || batch.Erased > 0 {
			yield(batch, nil)
		}
	}
}

func (e Entry) check() error {
	if _, err := event.ParseDraft(e.JSON); err != nil {
		return fmt.Errorf("line %d: %w", e.Line, err)
	}
	return nil
}
