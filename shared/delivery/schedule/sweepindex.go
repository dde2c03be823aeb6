package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/lru"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	sweepPartition = "sweep"
	// addInterval keeps a burst of work from writing its organization's entry for each piece.
	addInterval = time.Minute
	// settleTime outlasts that interval, and the write that an Add comes before, even if that lands late.
	settleTime = 3 * time.Minute

	// rememberedAdds take about 3 MB. With more organizations at work in a minute, some entries are written more often.
	rememberedAdds = 16_384
	addBytes       = 192
)

// A SweepIndex lists the organizations in which the sweep may have something to do, so that it need not read the others.
// One is added when work may arise, and removed by the first sweep that finds none, once settleTime has passed.
type SweepIndex struct {
	tables port.Tables
	clock  port.Clock
	// added holds when this process last added an organization, and dispatched when it last did the work of AddForCommits.
	added, dispatched lru.Cache[string, time.Time]
}

// NewSweepIndex returns the index that is kept in the Deliveries table.
func NewSweepIndex(tables port.Tables, clock port.Clock) *SweepIndex {
	return &SweepIndex{tables, clock, lru.New[string, time.Time](rememberedAdds), lru.New[string, time.Time](rememberedAdds)}
}

// A SweepEntry is an organization's entry.
type SweepEntry struct {
	port.Stored `json:"-"`
	AddedAt     time.Time `json:"addedAt,omitzero"`

	// unsettled says that the write which the entry was added for may have been yet to come when it was read.
	unsettled bool
}

func sweepKey(org string) port.Key {
	return port.Key{Table: port.Deliveries, Partition: sweepPartition, Sort: org}
}

// Add has the next sweeps look at an organization. It comes before the write that may leave work for them.
func (x *SweepIndex) Add(ctx context.Context, org string) error {
	return x.oncePerInterval(x.added, org, func() error { return x.write(ctx, org) })
}

// AddForCommits adds an organization that has new commits, if it has cursors, for which any commit may be work.
//
// It asks only once in addInterval. If a cursor begins meanwhile, the Add before that change keeps the organization listed for longer.
func (x *SweepIndex) AddForCommits(ctx context.Context, org string, hasCursors func() (bool, error)) error {
	return x.oncePerInterval(x.dispatched, org, func() error {
		needed, err := hasCursors()
		if err != nil || !needed {
			return err
		}
		return x.write(ctx, org)
	})
}

func (x *SweepIndex) oncePerInterval(done lru.Cache[string, time.Time], org string, do func() error) error {
	now := x.clock.Now()
	last, ok := done.Get(org)
	if ok && now.Sub(last) < addInterval {
		return nil
	}
	if err := do(); err != nil {
		return fmt.Errorf("add to the sweep's index: %w", err)
	}
	done.Add(org, now)
	return nil
}

// DropStale frees what the process remembers of adds that are too old to save a write, and returns its bytes.
func (x *SweepIndex) DropStale() int64 {
	now := x.clock.Now()
	stale := func(last time.Time) bool { return now.Sub(last) >= addInterval }
	return addBytes * int64(lru.Trim(x.added, stale)+lru.Trim(x.dispatched, stale))
}

// write tries again if it clashes with a transaction that has an AddWrite.
func (x *SweepIndex) write(ctx context.Context, org string) error {
	return port.RetryConflicts(ctx, x.clock, func() error { return x.tables.Write(ctx, x.AddWrite(org)) })
}

// AddWrite is Add as a step of a transaction.
func (x *SweepIndex) AddWrite(org string) port.Write {
	return port.PutJSON(sweepKey(org), SweepEntry{AddedAt: x.clock.Now().UTC()})
}

// Entries returns each listed organization's entry.
func (x *SweepIndex) Entries(ctx context.Context) (map[string]SweepEntry, error) {
	entries := map[string]SweepEntry{}
	for item, err := range port.Items(ctx, x.tables, port.Query{Table: port.Deliveries, Partition: sweepPartition}) {
		var entry SweepEntry
		if err == nil {
			entry, err = port.DecodeStored[SweepEntry](item.Key, item)
		}
		if err != nil {
			return nil, fmt.Errorf("read the sweep's index: %w", err)
		}
		entry.unsettled = x.clock.Now().Sub(entry.AddedAt) < settleTime
		entries[item.Sort] = entry
	}
	return entries, nil
}

// Remove takes an organization off the list. It leaves an entry that
// is unsettled or has been added again, since the sweep may not have seen its work.
func (x *SweepIndex) Remove(ctx context.Context, entry SweepEntry) error {
	if entry.unsettled {
		return nil
	}
	err := x.tables.Write(ctx, port.Delete(entry.Key).If(entry.Version))
	if err != nil && !port.IsConflict(err) {
		return fmt.Errorf("remove from the sweep's index: %w", err)
	}
	return nil
}
