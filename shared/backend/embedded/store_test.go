package embedded

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/port/porttest"
)

// A fixture is an open store with its ports at hand.
type fixture struct {
	*Store
	port.Tables
	port.Queues
	t testing.TB
}

func openAt(t testing.TB, dir string, opts Options) fixture {
	t.Helper()
	opts.Logger = slog.New(slog.DiscardHandler)
	s, err := Open(dir, opts)
	must(t, err)
	t.Cleanup(func() {
		// After a failed commit, Close repeats the failure.
		if failed := s.db.failure() != nil; s.Close() != nil && !failed {
			t.Error(s.Close())
		}
	})
	return fixture{s, s.Backend().Tables, s.Backend().Queues, t}
}

func open(t testing.TB, fs vfs.FS) fixture {
	t.Helper()
	return openAt(t, "/var/data", Options{FS: fs})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func key(table port.Table, partition string) port.Key {
	return port.Key{Table: table, Partition: partition, Sort: port.Only}
}

func (f fixture) has(key port.Key) bool {
	f.t.Helper()
	_, err := f.Get(f.t.Context(), key)
	if !errors.Is(err, port.ErrNotFound) {
		must(f.t, err)
	}
	return err == nil
}

// records counts the records of one kind, once the writer has caught up.
func (f fixture) records(tag byte) (count int) {
	f.t.Helper()
	f.awaitWriter()
	must(f.t, scan(f.db.pebble, span{lower: []byte{tag}, upper: []byte{tag + 1}}, func(_, _ []byte) (bool, error) {
		count++
		return true, nil
	}))
	return count
}

// awaitWriter waits for what was submitted without waiting, as an Ack is.
func (f fixture) awaitWriter() {
	f.t.Helper()
	must(f.t, f.db.write(f.t.Context(), operation{apply: func(*batch) error { return nil }}))
}

func TestPorts(t *testing.T) {
	t.Run("Tables", func(t *testing.T) { porttest.Tables(t, openAt(t, t.TempDir(), Options{})) })
	t.Run("Scanner", func(t *testing.T) { porttest.Scanner(t, openAt(t, t.TempDir(), Options{}).Backend()) })
	t.Run("Queues", func(t *testing.T) { porttest.Queues(t, openAt(t, t.TempDir(), Options{})) })
	t.Run("Changes", func(t *testing.T) {
		f := openAt(t, t.TempDir(), Options{})
		porttest.Changes(t, f, f.Changes())
	})
	t.Run("Sealer", func(t *testing.T) {
		dir := t.TempDir()
		first := openAt(t, dir, Options{})
		must(t, first.Close())
		porttest.Sealer(t, first.Backend().Sealer, openAt(t, dir, Options{}).Backend().Sealer)
	})
}

func wantRefusal(t *testing.T, dir, reason string) {
	t.Helper()
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got error %v, want one that says %q", err, reason)
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	f := openAt(t, dir, Options{})
	wantRefusal(t, dir, "in use by another server")
	t.Chdir(dir)
	wantRefusal(t, ".", "in use by another server")
	must(t, f.Write(t.Context(), port.Put(key(port.State, "a"), nil)))
}

func TestSealingKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	must(t, openAt(t, dir, Options{}).Close())
	path := filepath.Join(dir, keyFile)
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key's mode is %s", info.Mode())
	}
	must(t, os.Truncate(path, 16))
	wantRefusal(t, dir, "sealing.key is damaged")
	must(t, os.Remove(path))
	wantRefusal(t, dir, "sealing.key is missing")
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	f := openAt(t, dir, Options{})
	must(t, f.db.pebble.Set([]byte{formatTag}, binary.BigEndian.AppendUint64(nil, formatVersion+1), pebble.Sync))
	must(t, f.Close())
	wantRefusal(t, dir, "upgrade eventail")
}

func TestFormatIsStable(t *testing.T) {
	item := port.Item{Key: port.Key{Table: port.Log, Partition: "p", Sort: "s"}, Version: 3, Value: []byte("v"), Expires: time.Unix(5, 0)}
	const seven0s = "\x00\x00\x00\x00\x00\x00\x00"
	for want, got := range map[string][]byte{
		"ilog\x00\x00\x01ps":                 itemKey(item.Key),
		seven0s + "\x03" + seven0s + "\x05v": itemValue(item),
		"x" + seven0s + "\x05key":            expiryKey(5, []byte("key")),
		"c" + seven0s + "\x07":               changeKey(7),
		"\x02body":                           messageValue(storedMessage{2, "body"}),

		"mretries\x00g\x00" + seven0s + "\x01" + seven0s + "\x02": messageKey(port.Retries, "g", position{1, 2}),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCloseEndsEveryCall(t *testing.T) {
	f := open(t, vfs.NewMem())
	ctx := t.Context()
	calls := []func() error{
		func() error { return f.Write(ctx, port.Put(key(port.Log, "a"), nil)) },
		func() error { _, err := f.BatchGet(ctx, []port.Key{key(port.Log, "a")}); return err },
		func() error { return f.Send(ctx, port.Retries, port.Message{Body: "b", Group: "g"}) },
		func() error { _, err := f.Receive(ctx, port.Retries, port.MaxReceiveWait); return err },
		func() error { return f.Expire(ctx) },
		func() error { return f.Changes().Follow(ctx, func(context.Context, []port.Item) error { return nil }) },
	}
	ended := make(chan error)
	for _, call := range calls {
		go func() {
			err := call()
			for err == nil {
				err = call()
			}
			ended <- err
		}()
	}
	for range 20 {
		must(t, calls[0]())
	}
	must(t, f.Close())
	for range calls {
		wantError(t, <-ended, ErrClosed)
	}
}
