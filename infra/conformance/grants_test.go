//go:build stack

package conformance

import (
	"maps"
	"slices"
	"testing"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/port"
)

func forEachFunction(t *testing.T, test func(*testing.T, needs, template, function)) {
	for _, name := range functionNames {
		t.Run(name, func(t *testing.T) {
			stack, f := synthesized(t, name)
			test(t, needsOf(t, name), stack, f)
		})
	}
}

func TestEachFunctionHasWhatItUsed(t *testing.T) {
	forEachFunction(t, func(t *testing.T, n needs, stack template, f function) {
		for _, lack := range n.unmet(stack, f) {
			t.Errorf("it lacks %s", lack)
		}
		// The suite can't reach every path, such as a lost answer's, so these are for a reader to judge.
		requests := n.requests(stack, f)
		for _, grant := range singly(f.statements) {
			if !slices.ContainsFunc(requests, grant.covers) {
				t.Logf("granted, and not seen in use: %s on %s", grant.Action[0], grant.Resource[0])
			}
		}
	})
}

func TestTakingAwayAnyGrantOrVariableIsNoticed(t *testing.T) {
	forEachFunction(t, func(t *testing.T, n needs, stack template, f function) {
		wantLack := func(without function, lack string) {
			if got := n.unmet(stack, without); !slices.Contains(got, lack) {
				t.Errorf("without %s, the report is %q", lack, got)
			}
		}
		for _, r := range n.requests(stack, f) {
			without := f
			without.statements = slices.DeleteFunc(singly(f.statements), func(s statement) bool {
				return s.Action[0] == r.action && like(s.Resource[0], r.resource)
			})
			wantLack(without, r.String())
		}
		for _, variable := range n.variables {
			without := f
			without.environment = maps.Clone(f.environment)
			delete(without.environment, variable)
			wantLack(without, "the variable "+variable)
		}
	})
}

// A function that got another's resource under the right name would pass the tests above.
func TestAVariableNamesOneResourceEverywhere(t *testing.T) {
	values, variables := map[string]expression{}, map[expression]string{}
	forEachFunction(t, func(t *testing.T, n needs, _ template, f function) {
		for _, call := range n.calls {
			value := f.environment[call.Variable]
			if other, ok := values[call.Variable]; ok && other != value {
				t.Errorf("%s is %q here and %q elsewhere", call.Variable, value, other)
			}
			if other, ok := variables[value]; ok && other != call.Variable {
				t.Errorf("%s and %s are both %q", call.Variable, other, value)
			}
			values[call.Variable], variables[value] = value, call.Variable
		}
	})
}

// Sweep queries whether or not anything is due, so its having made a call proves little.
func TestTheSuiteMadeSweepMoveAnEntryAndErase(t *testing.T) {
	var got []string
	for _, call := range needsOf(t, "sweep").calls {
		got = append(got, call.Action+" "+call.Variable)
	}
	for _, want := range []string{
		"sqs:SendMessage " + layout.QueueVariable(port.Retries),
		"dynamodb:DeleteItem " + layout.TableVariable(port.Deliveries),
		"dynamodb:PutItem " + layout.TableVariable(port.Log),
		"dynamodb:DeleteItem " + layout.TableVariable(port.Log),
		"sqs:SendMessage " + layout.QueueVariable(port.Rejected),
		"s3:PutObject " + setting.DispatchFailures,
		"s3:DeleteObject " + setting.OutboxFailures,
	} {
		if !slices.Contains(got, want) {
			t.Errorf("sweep recorded %q, without %q", got, want)
		}
	}
}

// singly returns statements of one action on one resource each.
func singly(statements []statement) (single []statement) {
	for _, s := range statements {
		for _, action := range s.Action {
			for _, resource := range s.Resource {
				single = append(single, statement{s.Effect, oneOrMore{action}, oneOrMore{resource}, s.Condition})
			}
		}
	}
	return single
}
