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

	rememberedAdds = 1024
)

// A SweepIndex lists the organizations in which the sweep may have something to do, so that it need not read the others.
type SweepIndex struct {
	tables port.Tables
	clock  port.Clock
	// added holds when this process last added an organization.
	added lru.Cache[string, time.Time]
}

// NewSweepIndex returns the index that is kept in the Deliveries table.
func NewSweepIndex(tables port.Tables, clock port.Clock) *SweepIndex {
	return &SweepIndex{tables, clock, lru.New[string, time.Time](rememberedAdds)}
}

// A Finding is what a sweep found in an organization. The zero value says that there was work.
type Finding struct {
	// Idle says that there was none while the log ended at Position.
	Idle     bool   `json:"idle,omitzero"`
	Position uint64 `json:"position,omitzero"`
}

// A SweepEntry is an organization's entry. The zero value stands for one that has none.
type SweepEntry struct {
	port.Stored `json:"-"`
	AddedAt     time.Time `json:"addedAt,omitzero"`
	Last        Finding   `json:"last,omitzero"`

	// unsettled says that the write which the entry was added for may have been yet to come when it was read.
	unsettled bool
}

func sweepKey(org string) port.Key {
	return port.Key{Table: port.Deliveries, Partition: sweepPartition, Sort: org}
}

// Add has the next sweeps look at an organization. It comes before the write that may leave work for them.
func (x *SweepIndex) Add(ctx context.Context, org string) error {
	now := x.clock.Now()
	last, ok := x.added.Get(org)
	if ok && now.Sub(last) < addInterval {
		return nil
	}
	if err := x.tables.Write(ctx, x.AddWrite(org)); err != nil {
		return fmt.Errorf("add to the sweep's index: %w", err)
	}
	x.added.Add(org, now)
	return nil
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

// Note keeps an organization listed, with what the sweep found.
func (x *SweepIndex) Note(ctx context.Context, org string, entry SweepEntry, found Finding) error {
	if entry.Version != port.Absent && entry.Last == found {
		return nil
	}
	return x.replace(ctx, entry, port.PutJSON(sweepKey(org), SweepEntry{Last: found}))
}

// Remove takes an organization off the list.
func (x *SweepIndex) Remove(ctx context.Context, org string, entry SweepEntry) error {
	if entry.Version == port.Absent {
		return nil
	}
	return x.replace(ctx, entry, port.Delete(sweepKey(org)))
}

// replace leaves an entry alone that is unsettled or has been added again, since the sweep may not have seen its work.
func (x *SweepIndex) replace(ctx context.Context, entry SweepEntry, write port.Write) error {
	if entry.unsettled {
		return nil
	}
	err := x.tables.Write(ctx, write.If(entry.Version))
	if err != nil && !port.IsConflict(err) {
		return fmt.Errorf("write the sweep's index: %w", err)
	}
	return nil
}
