package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrInUse means that another Store has the folder open.
var ErrInUse = errors.New("it is in use by another server")

// A folder is the data folder, on the machine's file system or a test's.
type folder struct {
	fs  vfs.FS
	dir string
}

func (f folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

func (f folder) onDisk() bool { return vfs.Root(f.fs) == vfs.Default }

func (f folder) has(name string) bool {
	_, err := f.fs.Stat(f.path(name))
	return err == nil
}

// lock creates the folder if need be, and takes it for this Store alone.
func (f folder) lock() (io.Closer, error) {
	err := f.makeDir(f.dir)
	if err != nil {
		return nil, err
	}
	// Within a process, locks are told apart by how their paths are spelled.
	if f.onDisk() {
		f.dir, err = filepath.Abs(f.dir)
		if err != nil {
			return nil, err
		}
		f.dir, err = filepath.EvalSymlinks(f.dir)
		if err != nil {
			return nil, err
		}
	}
	lock, err := f.fs.Lock(f.path(lockFile))
	// A PathError means that the file could not be opened. Any other error means that it is locked.
	if _, unopened := errors.AsType[*fs.PathError](err); err != nil && !unopened {
		return nil, fmt.Errorf("%w (%w)", ErrInUse, err)
	}
	return lock, err
}

// makeDir durably creates dir and its parents, for their owner alone.
func (f folder) makeDir(dir string) error {
	parent := f.fs.PathDir(dir)
	if _, err := f.fs.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := f.makeDir(parent); err != nil {
		return err
	}
	if err := f.fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return f.syncDir(parent)
}

func (f folder) syncDir(dir string) error {
	file, err := f.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// read returns at most limit bytes of a file.
func (f folder) read(name string, limit int64) ([]byte, error) {
	file, err := f.fs.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return content, errors.Join(err, file.Close())
}

// writeSecret creates a file for its owner alone. A crash leaves all of it or none.
func (f folder) writeSecret(name string, content []byte) error {
	draft := f.path(name + ".new")
	if err := f.fs.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := f.createPrivate(draft)
	if err != nil {
		return err
	}
	_, err = file.Write(bytes.Clone(content)) // A vfs.File may change what it is given.
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.fs.Rename(draft, f.path(name)); err != nil {
		return err
	}
	return f.syncDir(f.dir)
}

type syncWriter interface {
	io.WriteCloser
	Sync() error
}

func (f folder) createPrivate(path string) (syncWriter, error) {
	if f.onDisk() { // vfs has no way to set a file's mode.
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	return f.fs.Create(path, vfs.WriteCategoryUnspecified)
}
