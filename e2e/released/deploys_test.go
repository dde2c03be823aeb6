//go:build released

package released

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestReleasedStacksUpgradeInPlace(t *testing.T) {
	t.Parallel()
	released := decode[recordedStacks](t, read(t, stacksFile)).Stacks
	var contexts []object
	allOptions := object{}
	for _, deployed := range released {
		contexts = append(contexts, deployed.Options)
		maps.Copy(allOptions, deployed.Options)
	}
	// CDK ignores a key that nothing reads. One that is still read is refused by name if its value is nonsense.
	keys := slices.Sorted(maps.Keys(allOptions))
	for _, key := range keys {
		contexts = append(contexts, object{key: []object{{}}})
	}

	results := synthesize(t, harness.FreshCheckout(t), contexts)
	for i, deployed := range released {
		for _, problem := range stackBreaks(deployed, results[i].want(t)) {
			t.Errorf("with the options %v: %s", deployed.Options, problem)
		}
	}
	for i, key := range keys {
		if refusal := results[len(released)+i].Error; !strings.Contains(refusal, key) {
			t.Errorf("the context key %s is no longer read: nonsense in it gave the error %q", key, refusal)
		}
	}
}

// documentedOptions returns the context of each cdk deploy in a tree's manual.
func documentedOptions(t *testing.T, tree string) (contexts []object) {
	manual := string(read(t, filepath.Join(tree, "docs/deploy.md")))
	for _, deploy := range regexp.MustCompile(`(?m)^cdk deploy.*$`).FindAllString(manual, -1) {
		context := object{}
		for _, option := range regexp.MustCompile(`-c (\w+)=(\S+)`).FindAllStringSubmatch(deploy, -1) {
			context[option[1]] = option[2]
		}
		contexts = append(contexts, context)
	}
	if len(contexts) == 0 {
		t.Fatal("docs/deploy.md has no line that begins with cdk deploy")
	}
	return contexts
}

// A synthesis is a stack, or the app's refusal of its options.
type synthesis struct {
	stack
	Error string
}

func (s synthesis) want(t *testing.T) stack {
	t.Helper()
	if s.Error != "" {
		t.Fatalf("the options %v are refused: %s", s.Options, s.Error)
	}
	return s.stack
}

// synthesize runs a tree's CDK app once for each context. It adds files to the tree.
func synthesize(t *testing.T, tree string, contexts []object) []synthesis {
	app := filepath.Join(tree, "infra/app")
	text, err := json.Marshal(contexts)
	must(t, err)
	write(t, filepath.Join(app, "contexts.json"), text)
	replace(t, filepath.Join(app, "each_context_test.go"), "testdata/synthesize_test.go")
	run(t, app, "go", "test", "-count", "1", "-run", "^TestSynthesizeEachContext$")
	results := decode[[]synthesis](t, read(t, filepath.Join(app, "results.json")))
	for i := range results {
		results[i].Options = contexts[i]
	}
	return results
}
