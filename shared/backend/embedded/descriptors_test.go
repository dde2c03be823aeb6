package embedded

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/eventail-dev/eventail/shared/port"
)

// A scarceFS is out of descriptors at every other opening of each file.
type scarceFS struct {
	vfs.FS
	reuses atomic.Int32
}

func newScarceFS(fs vfs.FS) *scarceFS {
	var failedLast sync.Map
	return &scarceFS{FS: errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		opens := op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpOpen || op.Kind == errorfs.OpOpenDir || op.Kind == errorfs.OpList
		if !opens {
			return nil
		}
		_, failed := failedLast.LoadAndDelete(op)
		if failed {
			return nil
		}
		failedLast.Store(op, true)
		return &os.PathError{Op: "open", Path: op.Path, Err: syscall.EMFILE}
	}))}
}

// ReuseForWrite fails as the machine's does: after it has renamed the file.
func (f *scarceFS) ReuseForWrite(old, name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	f.reuses.Add(1)
	return nil, errors.Join(f.Rename(old, name), syscall.EMFILE)
}

func TestRunningOutOfDescriptorsOnlyDelaysTheStore(t *testing.T) {
	disk := vfs.NewMem()
	scarce := newScarceFS(disk)
	f := open(t, scarce)
	const rounds = 4
	for i := range rounds {
		must(t, f.Write(t.Context(), port.Put(key(port.State, strconv.Itoa(i)), make([]byte, 100<<10))))
		must(t, f.db.pebble.Flush()) // which starts a log, and writes a table
	}
	must(t, f.Close())
	if scarce.reuses.Load() == 0 {
		t.Error("no log was reused, so that was not tested")
	}

	f = open(t, scarce)
	for i := range rounds {
		if !f.has(key(port.State, strconv.Itoa(i))) {
			t.Errorf("item %d is lost", i)
		}
	}
}
