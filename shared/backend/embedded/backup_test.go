package embedded

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/eventail-dev/eventail/shared/port"
)

func acceptAny(*Store) error { return nil }

func TestABackupAndItsRestoreSurviveAPowerCut(t *testing.T) {
	fs := vfs.NewCrashableMem()
	f := open(t, fs)
	must(t, f.Write(t.Context(), port.Put(key(port.State, "a"), nil)))
	must(t, f.Backup(t.Context(), "/backups/one"))

	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	must(t, Restore(t.Context(), "/backups/one", "/restored", Options{FS: fs}, acceptAny))
	if !openAt(t, "/restored", Options{FS: fs.CrashClone(vfs.CrashCloneCfg{})}).has(key(port.State, "a")) {
		t.Error("the item is lost")
	}
}

func TestAFailedBackupIsMarkedAndSparesTheStore(t *testing.T) {
	for _, failing := range []string{checkpointDir, "/backup/"} {
		fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && strings.Contains(op.Path, failing) && strings.HasSuffix(op.Path, ".log") {
				return errorfs.ErrInjected
			}
			return nil
		}))
		f := open(t, fs)
		wantError(t, f.Backup(t.Context(), "/backup"), errorfs.ErrInjected)
		wantError(t, Restore(t.Context(), "/backup", "/restored", Options{FS: fs}, acceptAny), errIncomplete)
		must(t, f.Write(t.Context(), port.Put(key(port.State, "a"), nil)))
	}
}
