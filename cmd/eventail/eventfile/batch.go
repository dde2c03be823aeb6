package eventfile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"slices"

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
			mixed bool // an event so far has named its organization
		)
		running := sha256.New()
		running.Write(fmt.Appendf(nil, "%q", seed))
		for entry, err := range Entries(file) {
			var draft event.Draft
			if err == nil {
				draft, err = entry.parse()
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
			mixed = mixed || draft.Organization != ""
			if mixed && draft.IdempotencyKey == "" {
				if err := entry.addKey(); err != nil {
					yield(Batch{}, err)
					return
				}
			}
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

func (e *Entry) parse() (event.Draft, error) {
	draft, err := event.ParseDraft(e.JSON)
	if err != nil {
		return draft, fmt.Errorf("line %d: %w", e.Line, err)
	}
	return draft, nil
}

// addKey gives the event an idempotency key of its own, in place of a blank one. A file that mixes organizations
// needs them, because each log knows a request's key only with its own share: a longer request that adds only
// another organization's events is no conflict, so [Batch.Send] would record again what a later request had held.
func (e *Entry) addKey() error {
	const name = `"idempotencyKey":`
	all, err := members(e.JSON)
	if err != nil {
		return fmt.Errorf("line %d: %w", e.Line, err)
	}
	all = slices.DeleteFunc(all, func(member []byte) bool { return bytes.HasPrefix(member, []byte(name)) })
	e.JSON = objectOf(append(all, fmt.Appendf(nil, `%s"file-%x"`, name, e.history[:16])))
	return nil
}
