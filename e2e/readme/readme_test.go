//go:build readme || standins

// Package readme_test follows the README, and then the page on tenants, as a newcomer would. It needs bash, make and curl.
package readme_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A step is a block of commands, and the lines that the README shows for it. In those, … stands for any text.
type step struct {
	commands string
	shown    []string
}

func TestTheWalkThroughWorksInAFreshCheckout(t *testing.T) {
	checkout := harness.FreshCheckout(t)
	steps := readSteps(t, readPage(t, checkout, "README.md"), 7)
	install, quickStart, walk, tidyUp := steps[0], steps[1], steps[2:len(steps)-1], steps[len(steps)-1]
	// `make test` is checked to exist but not run, since the run that this test is part of covers it.
	if !regexp.MustCompile(`^make dev +#.*\nmake test +#.*\n$`).MatchString(quickStart.commands) {
		t.Fatalf("the README's quick start is %q, want make dev and make test", quickStart.commands)
	}

	serverAddress, receiverAddress := freeAddresses(t)
	server, user := openTerminal(t, checkout), openTerminal(t, checkout)
	onFreePorts := strings.NewReplacer("127.0.0.1:8080", serverAddress, "127.0.0.1:9000", receiverAddress)
	follow := func(s step) { user.run(t, onFreePorts.Replace(s.commands), replaceEach(onFreePorts, s.shown)...) }
	makeDev := func() {
		server.run(t, "make dev LISTEN="+serverAddress+" &", "Eventail is listening on http://"+serverAddress)
	}

	user.run(t, fmt.Sprintf("export GOBIN=%q; PATH=$GOBIN:$PATH", t.TempDir()))
	user.run(t, install.commands, "eventail version")
	user.run(t, "make --dry-run test", "go test")
	makeDev()
	for _, s := range walk {
		follow(s)
	}
	afterRestart := slices.Clone(walk[len(walk)-2:]) // the feed and readback
	for path := range harness.PublicFiles(t, "github-payloads/push.json") {
		publish, reads := gitHubSteps(path)
		for _, s := range append([]step{publish}, reads...) {
			follow(s)
		}
		afterRestart = append(afterRestart, reads...)
	}
	follow(tidyUp)
	user.run(t, "wait") // returns only if that stopped everything

	server.close()
	server = openTerminal(t, checkout)
	makeDev()
	for _, s := range afterRestart {
		follow(s)
	}

	tenantsWalk, _, _ := strings.Cut(readPage(t, checkout, "docs/tenants.md"), "## In your code")
	user = openTerminal(t, checkout)
	for _, s := range readSteps(t, tenantsWalk, 6) {
		follow(s)
	}
	user.run(t, "wait")
}

// gitHubSteps publishes a real payload with curl, as a type that the walk-through's subscription takes.
func gitHubSteps(path string) (publish step, reads []step) {
	const event = `{"id":"evt_…","type":"CertificateRepository.push",…"data":{"ref":…}}`
	publish = step{
		fmt.Sprintf(`{ echo '{"type":"CertificateRepository.push","executionId":"push","data":'; cat %q; echo '}'; } |
			curl -s -H "$auth" $EVENTAIL_URL/v1/events --data-binary @-`, path),
		[]string{"data: " + event, "Verified webhook: " + event},
	}
	for _, route := range []string{"/v1/events", "/v1/executions/push/events"} {
		reads = append(reads, step{`curl -s -H "$auth" $EVENTAIL_URL` + route, []string{event + `],"next_cursor"`}})
	}
	return publish, reads
}

func readPage(t *testing.T, checkout, name string) string {
	page, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func readSteps(t *testing.T, page string, atLeast int) (steps []step) {
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			steps = append(steps, step{commands: text})
		case language == "text" && len(steps) > 0:
			steps[len(steps)-1].shown = strings.Split(text, "\n")
		default:
			t.Fatalf("the page has a block that this test can't check:\n%s", block[0])
		}
	}
	if len(steps) < atLeast {
		t.Fatalf("found only %d blocks of commands", len(steps))
	}
	return steps
}

func freeAddresses(t *testing.T) (string, string) {
	var addresses [2]string
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		addresses[i] = listener.Addr().String()
	}
	return addresses[0], addresses[1]
}

func replaceEach(replacer *strings.Replacer, lines []string) (replaced []string) {
	for _, line := range lines {
		replaced = append(replaced, replacer.Replace(line))
	}
	return replaced
}
