//go:build released

package released

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// The release's tests don't use every name that it offers, so the names are compared as well.

func TestGoPackagesKeepTheirAPI(t *testing.T) {
	t.Parallel()
	tree := releasedPrograms(t)
	for _, name := range publicPackages {
		changes := run(t, tree, "apidiff", "-incompatible", userModule+"/"+name, module+"/"+name)
		if changes != "" {
			t.Errorf("%s:\n%s", name, changes)
		}
	}
}

func TestTheTypeScriptSDKKeepsItsNames(t *testing.T) {
	t.Parallel()
	names := func(tree string) []string {
		compiler := filepath.Join(harness.Root(t), "sdk/typescript/node_modules/typescript")
		return lines(run(t, ".", "node", "testdata/names.cjs", compiler, filepath.Join(tree, "sdk/typescript/src/index.ts")))
	}
	wantAllKept(t, names(unpackRelease(t)), names(harness.Root(t)), "Eventail.events")
}

func TestThePythonSDKKeepsItsNames(t *testing.T) {
	t.Parallel()
	names := func(tree string) []string {
		return lines(run(t, ".", "python", "testdata/names.py", filepath.Join(tree, "sdk/python/src")))
	}
	wantAllKept(t, names(unpackRelease(t)), names(harness.Root(t)), "Client.events.publish(idempotency_key=)", "Stream.cursor", "APIError.reason")
}

func TestTheCommandKeepsItsFlagsAndItsOpenAPIDocument(t *testing.T) {
	t.Parallel()
	released := filepath.Join(t.TempDir(), "eventail")
	run(t, unpackRelease(t), "go", "build", "-o", released, "./cmd/eventail")
	wantAllKept(t, commandNames(t, released), commandNames(t, harness.Binary(t)), "eventail subscriptions create -H",
		"eventail subscriptions disable, also spelled delete")
	for _, problem := range openAPIBreaks(openAPIDocument(t, released), openAPIDocument(t, harness.Binary(t))) {
		t.Error("OpenAPI:", problem)
	}
}

// commandNames lists a command with each of its flags and subcommands, as the shell's completion is offered them.
func commandNames(t *testing.T, binary string, command ...string) []string {
	name := strings.Join(append([]string{"eventail"}, command...), " ")
	names := []string{name}
	for _, flag := range completions(t, binary, command, "-") {
		names = append(names, name+" "+flag)
	}
	if aliases := aliasLine.FindStringSubmatch(run(t, ".", binary, append(slices.Clone(command), "--help")...)); aliases != nil {
		for alias := range strings.SplitSeq(aliases[1], ", ") {
			names = append(names, name+", also spelled "+alias)
		}
	}
	if name == "eventail help" { // which completes with every other command
		return names
	}
	for _, subcommand := range completions(t, binary, command, "") {
		if !strings.HasPrefix(subcommand, "-") {
			names = append(names, commandNames(t, binary, append(slices.Clone(command), subcommand)...)...)
		}
	}
	return names
}

var aliasLine = regexp.MustCompile(`(?m)^Aliases:\n +(.+)$`)

// Cobra gives each command and flag as its name, a tab and its description.
var completion = regexp.MustCompile(`(?m)^(\S+)\t`)

func completions(t *testing.T, binary string, command []string, typed string) (words []string) {
	output := run(t, ".", binary, slices.Concat([]string{"__complete"}, command, []string{typed})...)
	for _, match := range completion.FindAllStringSubmatch(output, -1) {
		words = append(words, match[1])
	}
	return words
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

// wantAllKept takes samples of the released names, to show that listing them worked.
func wantAllKept(t *testing.T, released, today []string, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		if !slices.Contains(released, sample) {
			t.Fatalf("%q is not among the released names %q", sample, released)
		}
	}
	for _, name := range released {
		if !slices.Contains(today, name) {
			t.Errorf("lost %s", name)
		}
	}
}

func openAPIDocument(t *testing.T, binary string) object {
	server := exec.CommandContext(t.Context(), binary, "serve", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	var stdout transcript
	server.Stdout, server.Env = &stdout, append(server.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	harness.Eventually(t, "the server", func() bool { return harness.ReadyLine.MatchString(stdout.String()) })

	response, err := http.Get(harness.ReadyLine.FindStringSubmatch(stdout.String())[1] + "/openapi.json")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	document := decode[object](t, text)
	if document["paths"] == nil {
		t.Fatalf("%s answered %s: %s", binary, response.Status, text)
	}
	return document
}
