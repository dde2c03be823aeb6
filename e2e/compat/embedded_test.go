package compat_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/eventail-dev/eventail/shared/backend/embedded"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func openFolder(t *testing.T, dir string, clock *clock) *embedded.Store {
	t.Helper()
	store := servicetest.Must(embedded.Open(dir, embedded.Options{Clock: clock, Logger: quiet}))(t)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func generateEmbedded(t *testing.T) {
	dir, clock := t.TempDir(), &clock{}
	store := openFolder(t, dir, clock)
	writeFixture(t, "embedded-expected.json", populate(t, store.Backend(), clock))
	check(t, store.Close())

	// Opening it again turns the log into a table file. One more write leaves a log too.
	store = openFolder(t, dir, clock)
	newWorld(t, store.Backend(), clock).must("POST /v1/organizations", `{"id":"last"}`)
	check(t, store.Close())

	file := createFixture(t, "embedded.zip")
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	check(t, file.Close())
}

func unpackFolder(t *testing.T, fixtures string) (dir string) {
	dir = t.TempDir()
	archive := servicetest.Must(zip.OpenReader(filepath.Join(fixtures, "embedded.zip")))(t)
	check(t, os.CopyFS(dir, archive))
	check(t, archive.Close())
	return dir
}

func TestEveryDataFolderOpens(t *testing.T) {
	if *generateAs != "" {
		generateEmbedded(t)
	}
	forEachVersion(t, func(t *testing.T, fixtures string) {
		want := readFixture[expectations](t, fixtures, "embedded-expected.json")
		clock := want.clock()
		store := openFolder(t, unpackFolder(t, fixtures), clock)
		w := newWorld(t, store.Backend(), clock)
		w.verify(want, store.Changes())
		if again := w.ask(exchange{Key: want.Exchanges[0].Key, Request: "POST /v1/organizations", Body: `{"id":"last"}`}); again.Status != 409 {
			t.Errorf("creating the organization in Pebble's log again got %d, want 409", again.Status)
		}
	})
}

func TestEveryDataFolderCanBeErased(t *testing.T) {
	forEachVersion(t, func(t *testing.T, fixtures string) {
		want := readFixture[expectations](t, fixtures, "embedded-expected.json")
		clock := want.clock()
		newWorld(t, openFolder(t, unpackFolder(t, fixtures), clock).Backend(), clock).verifyErasure(want)
	})
}

func TestANewerDataFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	store := openFolder(t, dir, &clock{})
	wantNewerFormatRefused(t, store.Backend())
	check(t, store.Close())
	wantCommandsRefuse(t, "--data", dir)
}
