package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// newTableShards is how many shards the stream of a new on-demand table has. Each keeps one Lambda busy.
const newTableShards = 4

func manual(t *testing.T, page string) string {
	return string(must(os.ReadFile("../../docs/" + page))(t))
}

// checkLambdasAreCounted holds the prerequisites to the Lambdas that the template's triggers can run at once.
func checkLambdasAreCounted(t *testing.T, stack template, deliveryConcurrency int) {
	lambdas := len(stack.all("Events::Rule"))
	for _, mapping := range stack.all("Lambda::EventSourceMapping") {
		if most, bounded := at(mapping.Properties, "ScalingConfig", "MaximumConcurrency").(float64); bounded {
			lambdas += int(most)
		} else {
			lambdas += newTableShards
		}
	}
	if row := fmt.Sprintf("| `deliveryConcurrency=%d` | %d |", deliveryConcurrency, lambdas); !strings.Contains(manual(t, "deploy.md"), row) {
		t.Errorf("docs/deploy.md lacks the row %s", row)
	}
}

func checkThrottlesRaiseAnAlarm(t *testing.T, stack template) {
	watched := map[any]bool{}
	for _, alarm := range stack.all("CloudWatch::Alarm") {
		queries, _ := alarm.Properties["Metrics"].([]any)
		terms := strings.Fields(fmt.Sprint(at(queries, 0, "Expression")))
		for _, query := range queries {
			metric := at(query, "MetricStat", "Metric")
			if at(metric, "MetricName") == "Throttles" && slices.Contains(terms, fmt.Sprint(at(query, "Id"))) {
				watched[at(metric, "Dimensions", 0, "Value", "Ref")] = true
			}
		}
	}
	for id := range stack.all("Lambda::Function") {
		if !watched[id] {
			t.Errorf("no alarm watches the throttles of %s", id)
		}
	}
}

// With any batching window, however short, Lambda may leave a quiet queue unread for 20 seconds.
func checkWindowsAreDocumented(t *testing.T, stack template) {
	for id, mapping := range stack.all("Lambda::EventSourceMapping") {
		if mapping.Properties["MaximumBatchingWindowInSeconds"] == nil {
			continue
		}
		if !strings.Contains(fmt.Sprint(mapping.Properties["EventSourceArn"]), "IngestQueue") {
			t.Errorf("%s has a batching window, of which the docs say nothing", id)
		}
		for _, page := range []string{"deploy.md", "outbox.md"} {
			if !strings.Contains(manual(t, page), "up to 20 s") {
				t.Errorf("docs/%s does not say how long a quiet ingest queue may wait", page)
			}
		}
	}
}

// Distroless keeps a static image up to date for a year after the next Debian is released, so Debian 12's ended in August 2026.
func TestTheImagesBaseIsMaintained(t *testing.T) {
	const oldestMaintained = 13
	dockerfile := must(os.ReadFile("../../functions/stream/Dockerfile"))(t)
	base := regexp.MustCompile(`(?m)^FROM \S+/static-debian(\d+):nonroot$`).FindSubmatch(dockerfile)
	if base == nil || must(strconv.Atoi(string(base[1])))(t) < oldestMaintained {
		t.Errorf("want a static base of Debian %d or later, with a user who is not root:\n%s", oldestMaintained, dockerfile)
	}
}
