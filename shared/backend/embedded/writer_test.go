package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/eventail-dev/eventail/shared/port"
)

// onLog calls hook before each operation on Pebble's write-ahead log.
func onLog(fs vfs.FS, hook func(errorfs.OpKind) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".log") {
			return hook(op.Kind)
		}
		return nil
	}))
}

// A syncGate counts the log's syncs, and holds them up while it is shut.
type syncGate struct {
	syncs atomic.Int32
	shut  atomic.Bool
	open  chan struct{}
}

func gated(fs vfs.FS) (vfs.FS, *syncGate) {
	gate := &syncGate{open: make(chan struct{})}
	return onLog(fs, func(kind errorfs.OpKind) error {
		if kind == errorfs.OpFileSyncData {
			gate.syncs.Add(1)
			if gate.shut.Load() {
				<-gate.open
			}
		}
		return nil
	}), gate
}

// firstChanges returns the first batch that Follow passes.
func (f fixture) firstChanges(wait time.Duration) (batch []port.Item) {
	ctx, cancel := context.WithTimeout(f.t.Context(), wait)
	defer cancel()
	must(f.t, f.Changes().Follow(ctx, func(_ context.Context, items []port.Item) error {
		batch = items
		cancel()
		return nil
	}))
	return batch
}

func TestAcknowledgedWritesSurviveACrash(t *testing.T) {
	fs := vfs.NewCrashableMem()
	f := open(t, fs)
	sealed, err := f.sealer.Seal(t.Context(), "label", []byte("secret"))
	must(t, err)
	for i := range 3 {
		commit := key(port.Log, fmt.Sprint(i))
		must(t, f.Write(t.Context(), port.Put(commit, nil)))
		after := open(t, fs.CrashClone(vfs.CrashCloneCfg{}))
		if !after.has(commit) || len(after.firstChanges(time.Minute)) != i+1 {
			t.Fatalf("commit %d or its change is lost", i)
		}

		f.send(port.Retries, "g", 1, 0)
		f.receive(port.Retries, 0)
		after = open(t, fs.CrashClone(vfs.CrashCloneCfg{}))
		if got := after.receive(port.Retries, 0); len(got) != i+1 {
			t.Fatalf("%d of %d messages in flight came back", len(got), i+1)
		}
		_, err := after.sealer.Open(t.Context(), "label", sealed)
		must(t, err)
	}
}

func TestNothingIsSeenBeforeItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, gate := gated(vfs.NewMem())
		f := open(t, fs)
		commit := key(port.Log, "a")
		gate.shut.Store(true)
		written := make(chan error, 1)
		go func() { written <- f.Write(t.Context(), port.Put(commit, nil)) }()
		synctest.Wait()

		if _, err := getItem(f.db.pebble, commit); err != nil {
			t.Errorf("Pebble does not show the write yet, so this proves nothing: %v", err)
		}
		page, err := f.Query(t.Context(), port.Query{Table: commit.Table, Partition: commit.Partition})
		if err != nil || len(written) > 0 || f.has(commit) || len(page.Items) > 0 || f.firstChanges(time.Second) != nil {
			t.Errorf("the write shows before its sync (error %v)", err)
		}
		close(gate.open)
		must(t, <-written)
		if !f.has(commit) {
			t.Error("the write does not show after its sync")
		}
	})
}

func TestWaitingWritesShareASyncAndSeeEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, gate := gated(vfs.NewMem())
		f := open(t, fs)
		before := gate.syncs.Load()
		gate.shut.Store(true)
		const writers = 21
		results := make(chan error)
		for i := range writers {
			// The first has a batch to itself. The others race in pairs.
			go func() {
				results <- f.Write(t.Context(), port.Put(key(port.State, fmt.Sprint((i+1)/2)), nil).If(port.Absent))
			}()
			synctest.Wait()
		}
		close(gate.open)
		lost := 0
		for range writers {
			if err := <-results; err != nil {
				wantError(t, err, port.ErrConditionFailed)
				lost++
			}
		}
		if syncs := gate.syncs.Load() - before; syncs != 2 || lost != writers/2 {
			t.Errorf("%d syncs and %d lost races, want 2 and %d", syncs, lost, writers/2)
		}
	})
}

func TestPublishersWhoComeBackShareASync(t *testing.T) {
	const rounds = 20
	for publishers, share := range map[int]bool{3: false, 8: true} {
		synctest.Test(t, func(t *testing.T) {
			fs, gate := gated(vfs.NewMem())
			f := open(t, fs)
			before, began := gate.syncs.Load(), time.Now()
			gate.shut.Store(true)
			var running sync.WaitGroup
			for i := range publishers {
				running.Go(func() {
					for round := range rounds {
						must(t, f.Write(t.Context(), port.Put(key(port.Log, fmt.Sprint(i, "/", round)), nil)))
						time.Sleep(100*time.Microsecond + time.Duration(i)*time.Microsecond)
					}
				})
				synctest.Wait()
			}
			close(gate.open)
			running.Wait()
			if syncs := gate.syncs.Load() - before; (syncs <= rounds+1) != share {
				t.Errorf("%d publishers took %d syncs for %d rounds", publishers, syncs, rounds)
			}
			// Only the last commits may wait for one that never comes.
			if took, own := time.Since(began), (rounds+1)*110*time.Microsecond; took > own+time.Duration(publishers/8)*3*time.Millisecond {
				t.Errorf("%d publishers took %s, of which %s is their own", publishers, took, own)
			}
		})
	}
}

func TestAckNeedsNoSync(t *testing.T) {
	fs, gate := gated(vfs.NewMem())
	f := open(t, fs)
	f.send(port.Retries, "g", 3, 0)
	before := gate.syncs.Load()
	f.ack(port.Retries, f.receive(port.Retries, 0))
	if left := f.records(messageTag); left != 0 || gate.syncs.Load() != before {
		t.Errorf("%d messages are left, after %d syncs", left, gate.syncs.Load()-before)
	}
}

func TestFailedCommitStopsTheStore(t *testing.T) {
	// The first memtable is small, so a large item starts a new log.
	const small, large = 10, 300 << 10
	for name, c := range map[string]struct {
		failing    errorfs.OpKind
		valueBytes int
	}{
		"write":                  {errorfs.OpFileWrite, small},
		"sync":                   {errorfs.OpFileSyncData, small},
		"last write of a log":    {errorfs.OpFileWrite, large},
		"last sync of a log":     {errorfs.OpFileSyncData, large},
		"creation of a next log": {errorfs.OpCreate, large},
	} {
		t.Run(name, func(t *testing.T) { testFailedCommit(t, c.failing, c.valueBytes) })
	}
}

func testFailedCommit(t *testing.T, failing errorfs.OpKind, valueBytes int) {
	fs := vfs.NewCrashableMem()
	var broken atomic.Bool
	f := open(t, onLog(fs, func(kind errorfs.OpKind) error {
		if broken.Load() && kind == failing {
			return errorfs.ErrInjected
		}
		return nil
	}))
	kept, doubtful := key(port.State, "kept"), key(port.State, "doubtful")
	must(t, f.Write(t.Context(), port.Put(kept, nil)))

	broken.Store(true)
	failure := f.Write(t.Context(), port.Put(doubtful, make([]byte, valueBytes)))
	if failure == nil || port.IsConflict(failure) || errors.Is(failure, port.ErrFull) {
		t.Fatalf("the write gave %v", failure)
	}
	broken.Store(false)
	wantError(t, f.Write(t.Context(), port.Delete(kept)), failure)
	_, err := f.Get(t.Context(), doubtful)
	wantError(t, err, failure)
	_, err = f.Receive(t.Context(), port.Retries, port.MaxReceiveWait)
	wantError(t, err, failure)

	crashed := fs.CrashClone(vfs.CrashCloneCfg{})
	wantError(t, f.Close(), errorfs.ErrInjected)
	for _, fs := range []vfs.FS{crashed, fs} {
		after := open(t, fs)
		must(t, after.Write(t.Context(), port.Put(doubtful, nil)))
		if !after.has(kept) {
			t.Error("an acknowledged write is lost")
		}
	}
}

func TestFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		f := open(t, fs)
		old, unwanted, fresh := key(port.State, "old"), key(port.State, "unwanted"), key(port.State, "fresh")
		must(t, f.Write(t.Context(), port.Put(old, nil).Until(time.Now()), port.Put(unwanted, nil)))
		f.send(port.Retries, "g", 1, 0)

		fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: reserveBytes - 1})
		time.Sleep(spaceCheckInterval)
		wantError(t, f.Write(t.Context(), port.Put(fresh, nil)), port.ErrFull)
		wantError(t, f.Send(t.Context(), port.Retries, port.Message{Body: "b", Group: "g"}), port.ErrFull)
		must(t, f.Write(t.Context(), port.Delete(unwanted)))
		must(t, f.Expire(t.Context()))
		must(t, f.Release(t.Context(), port.Retries, 0, f.receive(port.Retries, 0)...))
		f.ack(port.Retries, f.receive(port.Retries, 0))
		if left := f.records(itemTag) + f.records(messageTag); left != 0 {
			t.Errorf("%d records are left", left)
		}

		fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: reserveBytes})
		must(t, f.Write(t.Context(), port.Put(fresh, nil)))
		wantError(t, f.Write(t.Context(), port.Put(key(port.Log, "commit"), nil)), port.ErrFull)

		fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: eventReserveBytes})
		must(t, f.Write(t.Context(), port.Put(key(port.Log, "commit"), nil)))
	})
}

func TestChangesAreBoundedAndResumeAfterARestart(t *testing.T) {
	fs := vfs.NewMem()
	f := open(t, fs)
	for i := range maxChanges + 5 {
		must(t, f.Write(t.Context(), port.Put(key(port.Log, fmt.Sprint(i)), nil)))
	}
	if got := len(f.firstChanges(time.Minute)); got != maxChanges {
		t.Fatalf("the first batch has %d items", got)
	}
	must(t, f.Close())

	f = open(t, fs)
	for i := range 18 {
		must(t, f.Write(t.Context(), port.Put(key(port.Log, fmt.Sprint("large", i)), make([]byte, maxChangeBytes/16))))
	}
	for _, want := range []int{5 + 16, 2} {
		if got := len(f.firstChanges(time.Minute)); got != want {
			t.Fatalf("a batch has %d items, want %d", got, want)
		}
	}
	if left := f.records(changeTag); left != 0 {
		t.Errorf("%d markers are left", left)
	}
}
