//go:build released

package released

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// The release is kept in files, so that a checkout needs no history.
const (
	commitFile  = "testdata/release/commit"
	archiveFile = "testdata/release/source.tar.gz"
	stacksFile  = "testdata/release/stacks.json"
)

// archivedPaths leaves out what the checks neither build nor read.
var archivedPaths = []string{
	"go.mod", "go.sum", "cdk.json", "docs/deploy.md", "functions/*/main.go", "functions/stream/Dockerfile",
	"cmd", "dashboard/dashboard.go", "dashboard/static", "events", "examples", "infra", "localstack", "sdk", "shared",
	":(glob)e2e/*.go", "e2e/cli", "e2e/harness",
	":(exclude)cmd/*_test.go", ":(exclude)localstack/*_test.go", ":(exclude)shared/*_test.go",
}

var record = flag.Bool("record", false, "rewrite testdata/release from the commit that it names")

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// TestRecord checks that the files in testdata/release are those of its commit, after writing them if asked to.
func TestRecord(t *testing.T) {
	commit := strings.TrimSpace(string(read(t, commitFile)))
	if *record {
		write(t, archiveFile, gitArchive(t, commit))
		recordStacks(t, commit)
	}
	archivedCommit, files := readArchive(t, read(t, archiveFile))
	stacksCommit := decode[recordedStacks](t, read(t, stacksFile)).Commit
	if archivedCommit != commit || stacksCommit != commit {
		t.Fatalf("the release is %s, but its source is of %s and its stacks of %s: run scripts/record-release", commit, archivedCommit, stacksCommit)
	}
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit).Run() != nil {
		t.Logf("This checkout lacks %s, so the archive's own record of its commit must do.", commit)
		return
	}
	_, committed := readArchive(t, gitArchive(t, commit))
	if diff := cmp.Diff(committed, files); diff != "" {
		t.Errorf("the archive differs from the commit (-commit +archive):\n%s", diff)
	}
}

type recordedStacks struct {
	Commit string
	Stacks []stack
}

// recordStacks keeps what the release's own version of CDK made, which would take minutes to compile for each run.
func recordStacks(t *testing.T, commit string) {
	tree := unpackRelease(t)
	recorded := recordedStacks{Commit: commit}
	for _, synthesized := range synthesize(t, tree, documentedOptions(t, tree)) {
		recorded.Stacks = append(recorded.Stacks, synthesized.want(t).withOnlyData())
	}
	text, err := json.MarshalIndent(recorded, "", "\t")
	must(t, err)
	write(t, stacksFile, append(text, '\n'))
}

func gitArchive(t *testing.T, commit string) []byte {
	args := append([]string{"archive", "--format=tar.gz", "-9", commit, "--"}, archivedPaths...)
	return []byte(run(t, harness.Root(t), "git", args...))
}

// readArchive returns the commit that git wrote into an archive's header, and the text of each file by its path.
func readArchive(t *testing.T, compressed []byte) (commit string, files map[string]string) {
	unzipped, err := gzip.NewReader(bytes.NewReader(compressed))
	must(t, err)
	archive, files := tar.NewReader(unzipped), map[string]string{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return commit, files
		}
		must(t, err)
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			commit = header.PAXRecords["comment"]
		case tar.TypeReg:
			content, err := io.ReadAll(archive)
			must(t, err)
			files[header.Name] = string(content)
		}
	}
}

// releasedFiles returns the text of each file of the release, by its path.
func releasedFiles(t *testing.T) map[string]string {
	_, files := readArchive(t, read(t, archiveFile))
	applyPatches(t, files)
	return files
}

// unpackRelease returns a new folder with the release.
func unpackRelease(t *testing.T) string {
	tree := t.TempDir()
	for path, text := range releasedFiles(t) {
		write(t, filepath.Join(tree, path), []byte(text))
	}
	return tree
}
