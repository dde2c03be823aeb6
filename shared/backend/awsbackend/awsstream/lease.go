package awsstream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// The holder rewrites the lease all the time, and a process that sees it stay
// unchanged for leaseDuration takes it. No two machines' clocks are compared.
const (
	leaseDuration = 5 * time.Second
	renewEvery    = time.Second
	// writeTimeout makes a holder that can't renew stop before another starts.
	writeTimeout = 3 * time.Second
	watchEvery   = 500 * time.Millisecond
)

// A leaseRecord is the stored form of the lease.
type leaseRecord struct {
	// Holder is empty after a graceful stop.
	Holder string                `json:"holder,omitzero"`
	Shards map[string]checkpoint `json:"shards"`
}

// A checkpoint says how much of a shard has been handled.
type checkpoint struct {
	// Sequence is the last record's sequence number, or empty before the first.
	Sequence string `json:"sequence,omitzero"`
	Finished bool   `json:"finished,omitzero"`
}

// A lease is one process's exclusive right to read the stream, from acquire to release.
type lease struct {
	tables port.Tables
	key    port.Key
	self   string

	mu      sync.Mutex
	version port.Version
	// shards is nil until the lease has been asked for.
	shards map[string]checkpoint
}

// acquire waits until the lease is free or abandoned, and takes it.
func (l *lease) acquire(ctx context.Context) error {
	var watched port.Version
	var unchangedSince time.Time
	for {
		record, version, err := port.GetJSON[leaseRecord](ctx, l.tables, l.key)
		if err != nil {
			return err
		}
		if version != watched {
			watched, unchangedSince = version, time.Now()
		}
		if record.Holder == "" || record.Holder == l.self || time.Since(unchangedSince) > leaseDuration {
			l.version, l.shards = version, map[string]checkpoint{}
			maps.Copy(l.shards, record.Shards)
			if err := l.save(ctx); !port.IsConflict(err) {
				return err
			}
		}
		if err := port.Sleep(ctx, watchEvery); err != nil {
			return err
		}
	}
}

// keep renews the lease until it can't.
func (l *lease) keep(ctx context.Context) error {
	for {
		if err := port.Sleep(ctx, renewEvery); err != nil {
			return err
		}
		if err := l.save(ctx); err != nil {
			return err
		}
	}
}

// save stores the checkpoints, which renews the lease.
func (l *lease) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	write := port.PutJSON(l.key, leaseRecord{Holder: l.self, Shards: l.shards}).If(l.version)
	if err := l.tables.Write(ctx, write); err != nil {
		return fmt.Errorf("save lease: %w", err)
	}
	l.version = write.Version
	return nil
}

// release stores the checkpoints and frees the lease, if it is ours. It works
// after ctx has ended, and reads first because the last save may have been cut short.
func (l *lease) release(ctx context.Context) error {
	if l.shards == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return port.RetryConflicts(ctx, port.SystemClock{}, func() error {
		record, version, err := port.GetJSON[leaseRecord](ctx, l.tables, l.key)
		if err != nil || record.Holder != l.self {
			return err
		}
		return l.tables.Write(ctx, port.PutJSON(l.key, leaseRecord{Shards: l.shards}).If(version))
	})
}

func (l *lease) checkpoint(shard string) checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shards[shard]
}

// advance moves a shard's checkpoint, and saves it.
func (l *lease) advance(ctx context.Context, shard string, to checkpoint) error {
	l.mu.Lock()
	l.shards[shard] = to
	l.mu.Unlock()
	return l.save(ctx)
}

// forgetAllBut drops the checkpoints of shards that have left the stream.
func (l *lease) forgetAllBut(shards []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.shards, func(shard string, _ checkpoint) bool { return !slices.Contains(shards, shard) })
}
