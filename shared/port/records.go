package port

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
)

// maxConflicts gives RetryConflicts about three seconds.
const maxConflicts = 24

// RetryConflicts runs a read-modify-write again for as long as it loses to
// other writers. It gives up with ErrBusy.
func RetryConflicts(ctx context.Context, clock Clock, change func() error) error {
	for try := range maxConflicts {
		if err := change(); !IsConflict(err) {
			return err
		}
		if err := Backoff(ctx, clock, try); err != nil {
			return err
		}
	}
	return ErrBusy
}

// IsConflict reports whether a write had no effect, and is worth another try.
func IsConflict(err error) bool {
	return errors.Is(err, ErrConditionFailed) || errors.Is(err, ErrBusy)
}

// Items yields the whole of a query's range, reading query.Limit items at a time.
func Items(ctx context.Context, tables Tables, query Query) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for {
			page, err := tables.Query(ctx, query)
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.After = page.Next
		}
	}
}

// PutJSON stores a record as JSON. Records hold only what JSON can, so it
// panics if this one doesn't.
func PutJSON(key Key, record any) Write {
	value, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", record, err))
	}
	return Put(key, value)
}

// DecodeJSON reads the record that PutJSON stored. An absent item gives the zero record.
func DecodeJSON[T any](item Item) (T, error) {
	var record T
	if item.Version == Absent {
		return record, nil
	}
	if err := json.Unmarshal(item.Value, &record); err != nil {
		return record, fmt.Errorf("decode %T: %w", record, err)
	}
	return record, nil
}

// GetJSON reads the record that PutJSON stored. If there is none, it returns
// the zero record and the version Absent, which is what a write then expects.
func GetJSON[T any](ctx context.Context, tables Tables, key Key) (T, Version, error) {
	item, err := tables.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		var none T
		return none, Absent, err
	}
	record, err := DecodeJSON[T](item)
	return record, item.Version, err
}
