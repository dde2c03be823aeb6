package embedded

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const logSuffix = ".log"

// A logFS is a file system that can take write-ahead logs out of Pebble's reuse.
//
// Pebble writes each new log over an old one, which makes its syncs cheaper, and leaves the
// old records beyond the new ones. In place of a retired log, it gets a new, empty file.
type logFS struct {
	vfs.FS
	dir string

	mu sync.Mutex
	// retired holds paths, until Pebble asks to reuse or to remove them.
	retired map[string]bool
}

func (l *logFS) Unwrap() vfs.FS { return l.FS }

// retire marks every log that there is now, also the one that is being written.
func (l *logFS) retire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	names, err := l.List(l.dir)
	for _, name := range names {
		if strings.HasSuffix(name, logSuffix) {
			l.retired[l.PathJoin(l.dir, name)] = true
		}
	}
	return err
}

// removeRetired may be called once the memtables have been flushed since retire.
func (l *logFS) removeRetired() error {
	l.mu.Lock()
	paths := slices.Collect(maps.Keys(l.retired))
	l.mu.Unlock()
	for _, path := range paths {
		if err := l.removeIfPresent(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *logFS) removeIfPresent(path string) error {
	if err := l.FS.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (l *logFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retired[old] {
		return l.FS.ReuseForWrite(old, name, category)
	}
	delete(l.retired, old)
	if err := l.removeIfPresent(old); err != nil {
		return nil, err
	}
	return l.Create(name, category)
}

func (l *logFS) Remove(path string) error {
	err := l.FS.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		l.mu.Lock()
		delete(l.retired, path)
		l.mu.Unlock()
	}
	return err
}
