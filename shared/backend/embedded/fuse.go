package embedded

import (
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fuse is a file system that keeps failures of the write-ahead log from
// Pebble, which would end the process over them.
//
// The first failure blows the fuse. From then on no log is created or written,
// so the logs stay as a crash would have left them, while Pebble is told that
// all is well. Therefore a commit has succeeded only if the fuse is whole after it.
type fuse struct {
	vfs.FS
	// dir holds the logs. Their copies in a checkpoint fail like any other file.
	dir   string
	cause atomic.Pointer[error]
}

// blown returns the failure that blew the fuse, or nil.
func (f *fuse) blown() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// try runs change unless the fuse has blown, and blows it if change fails.
func (f *fuse) try(change func() error) {
	if f.blown() != nil {
		return
	}
	if err := change(); err != nil {
		f.cause.CompareAndSwap(nil, &err)
	}
}

func (f *fuse) Unwrap() vfs.FS { return f.FS }

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *fuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *fuse) create(name string, create func() (vfs.File, error)) (vfs.File, error) {
	if !strings.HasSuffix(name, logSuffix) || f.PathDir(name) != f.dir {
		return create()
	}
	log := fusedLog{File: vfs.NewMemFile(nil), fuse: f}
	f.try(func() error {
		file, err := create()
		if err == nil {
			log.File = file
		}
		return err
	})
	return log, nil
}

type fusedLog struct {
	vfs.File
	fuse *fuse
}

func (l fusedLog) Write(p []byte) (int, error) {
	l.fuse.try(func() error {
		_, err := l.File.Write(p)
		return err
	})
	return len(p), nil
}

func (l fusedLog) Sync() error {
	l.fuse.try(l.File.Sync)
	return nil
}

func (l fusedLog) SyncData() error {
	l.fuse.try(l.File.SyncData)
	return nil
}

func (l fusedLog) SyncTo(length int64) (full bool, _ error) {
	l.fuse.try(func() (err error) {
		full, err = l.File.SyncTo(length)
		return err
	})
	return full, nil
}

func (l fusedLog) Close() error {
	err := l.File.Close()
	l.fuse.try(func() error { return err })
	return nil
}
