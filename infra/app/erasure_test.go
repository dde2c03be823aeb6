package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

// checkErasuresReachEveryBucket checks that the sweep is told of each bucket and of whose events are in it, and that no other program may read one.
func checkErasuresReachEveryBucket(t *testing.T, stack template) {
	variables := map[string]any{}
	for id, function := range stack.all("Lambda::Function") {
		for _, name := range []string{"Sweep", "Ingest"} {
			if strings.Contains(id, name+"Function") {
				variables[name] = at(function.Properties, "Environment", "Variables")
			}
		}
	}
	sweep := variables["Sweep"]
	for id := range stack.all("S3::Bucket") {
		if at(sweep, setting.DispatchFailures, "Ref") != id && at(sweep, setting.OutboxFailures, "Ref") != id {
			t.Errorf("the sweep is not told of %s", id)
		}
	}
	if at(sweep, setting.OutboxFailures) != nil && !cmp.Equal(at(sweep, setting.Outboxes), at(variables["Ingest"], setting.Outboxes)) {
		t.Errorf("the sweep has other outboxes than ingest: %v", variables)
	}
	for id, policy := range stack.all("IAM::Policy") {
		for _, action := range []string{"s3:GetObject", "s3:DeleteObject"} {
			if allowed := strings.Contains(fmt.Sprint(policy.Properties), action); allowed != strings.Contains(id, "SweepRole") {
				t.Errorf("%s allows %s: %t", id, action, allowed)
			}
		}
	}
}

func checkFailingErasuresRaiseAnAlarm(t *testing.T, stack template) {
	for _, filter := range stack.all("Logs::MetricFilter") {
		if !strings.Contains(fmt.Sprint(filter.Properties["FilterPattern"]), setting.ErasureFailed) ||
			!strings.Contains(fmt.Sprint(filter.Properties["LogGroupName"]), "SweepLogs") {
			continue
		}
		for _, alarm := range stack.all("CloudWatch::Alarm") {
			if alarm.Properties["MetricName"] == at(filter.Properties, "MetricTransformations", 0, "MetricName") {
				return
			}
		}
	}
	t.Errorf("no alarm watches the sweep's log for %q", setting.ErasureFailed)
}
