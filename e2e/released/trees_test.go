//go:build released

package released

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	module = "github.com/eventail-dev/eventail"
	// userModule is the release's module path when it plays a user's program, beside today's module.
	userModule = "example.com/released"
)

// publicPackages are the Go packages that users may import.
var publicPackages = []string{"sdk/go", "sdk/go/outbox", "infra/eventail"}

// handOver, as a file of cmd/eventail, gives a command line to another binary if a condition holds.
// The release's tests build that folder for their server as well as for their CLI.
const handOver = `package main

import (
	"os"
	"syscall"
)

func init() {
	if %s {
		panic(syscall.Exec(%q, os.Args, os.Environ()))
	}
}
`

// releasedClients returns the release with its own CLI and SDKs, and today's server.
func releasedClients(t *testing.T) string {
	tree := unpackRelease(t)
	write(t, filepath.Join(tree, "cmd/eventail/today.go"), fmt.Appendf(nil, handOver, `len(os.Args) > 1 && os.Args[1] == "serve"`, harness.Binary(t)))
	addTools(t, tree)
	return tree
}

// releasedPrograms returns the release's tests, examples and CDK app, with today's CLI, SDKs, construct and server.
func releasedPrograms(t *testing.T) string {
	tree, today := t.TempDir(), harness.FreshCheckout(t)
	// Today's SDK folders come whole, since their packaging is a part of them.
	for _, sdk := range []string{"sdk/typescript", "sdk/python"} {
		replace(t, filepath.Join(tree, sdk), filepath.Join(today, sdk))
	}
	// Today's tests go, and so does what an earlier run compiled from them.
	for _, programs := range []string{"sdk/typescript/test", "sdk/typescript/build", "sdk/python/tests", "sdk/python/examples"} {
		must(t, os.RemoveAll(filepath.Join(tree, programs)))
	}
	for path, text := range releasedFiles(t) {
		path, text = asUsersFile(path, text)
		if path != "" {
			write(t, filepath.Join(tree, path), []byte(text))
		}
	}
	write(t, filepath.Join(tree, "cmd/eventail/today.go"), fmt.Appendf(nil, handOver+"\nfunc main() {}\n", "true", harness.Binary(t)))
	// The construct's tests make a placeholder for each function that it deploys.
	link(t, filepath.Join(tree, "functions"), filepath.Join(today, "functions"))
	for _, file := range []string{"go.mod", "go.sum"} {
		replace(t, filepath.Join(tree, file), filepath.Join(today, file))
	}
	run(t, tree, "go", "mod", "edit", "-module", userModule, "-require", module+"@v0.0.0", "-replace", module+"="+today)
	addTools(t, tree)
	return tree
}

var (
	goImport         = regexp.MustCompile(`"` + regexp.QuoteMeta(module) + `/([^"]+)"`)
	typeScriptImport = regexp.MustCompile(`"\.\./src/(\w+)\.js"`)
)

// asUsersFile says where a file of the release goes, if anywhere, and points its imports of anything public at
// today's. Its other imports stay with the release, so today's internals are free to change.
func asUsersFile(path, text string) (string, string) {
	under := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
	switch {
	case under("cmd"):
		return "", ""
	case strings.HasSuffix(path, ".go"):
		return path, redirect(goImport, text, `"`+userModule+`/$1"`, publicPackages...)
	case under("sdk/typescript/src"):
		return strings.Replace(path, "/src/", "/test/internal/", 1), text
	case under("sdk/typescript/test"):
		return path, redirect(typeScriptImport, text, `"./internal/$1.js"`, "index")
	case under("sdk/python/tests"), under("sdk/python/examples"):
		return path, text
	case under("sdk/typescript"), under("sdk/python"):
		return "", ""
	}
	return path, text
}

// redirect rewrites each import that the pattern matches, unless its first group is one of public.
func redirect(pattern *regexp.Regexp, text, to string, public ...string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if slices.Contains(public, pattern.FindStringSubmatch(match)[1]) {
			return match
		}
		return pattern.ReplaceAllString(match, to)
	})
}

// addTools gives a tree today's server and compiler, where its tests look for them, and the programs that follow a stream.
func addTools(t *testing.T, tree string) {
	const nodeModules = "sdk/typescript/node_modules"
	link(t, filepath.Join(tree, "bin/eventail"), harness.Binary(t))
	link(t, filepath.Join(tree, nodeModules), filepath.Join(harness.Root(t), nodeModules))
	replace(t, filepath.Join(tree, "examples/follow/main.go"), "testdata/follow/main.go")
	replace(t, filepath.Join(tree, "sdk/typescript/test/follow.ts"), "testdata/follow/follow.ts")
	replace(t, filepath.Join(tree, "sdk/python/examples/follow.py"), "testdata/follow/follow.py")
}
