//go:build released

package released

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", name, args, err, stdout, &stderr)
	}
	return string(stdout)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o644))
}

// replace makes to a copy of the file or folder from.
func replace(t *testing.T, to, from string) {
	t.Helper()
	must(t, os.RemoveAll(to))
	must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	run(t, ".", "cp", "-R", from, to)
}

func link(t *testing.T, path, target string) {
	t.Helper()
	must(t, os.RemoveAll(path))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.Symlink(target, path))
}
