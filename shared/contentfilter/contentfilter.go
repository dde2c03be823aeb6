// Package contentfilter picks events by a CEL expression over their JSON.
//
// An expression is limited in length and in cost, both when it is checked and
// on each event. One that errs on an event doesn't match it.
package contentfilter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // a host without zone files would have a filter that names a zone match nothing

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	maxBytes   = 2000
	maxNesting = 32
	// maxCost is in CEL's units, each about one step of the interpreter or ten bytes compared.
	maxCost = 100_000
	// assumedSize is the length of each text and list when an expression is checked.
	// It allows a loop in a loop over an event's lists, and no third.
	assumedSize = 50

	// cacheBytes holds some 5,000 short filters. A program takes up to programBytes,
	// bytesPerCharacter for its expression, and what its patterns take, which can be megabytes.
	cacheBytes        = 16 << 20
	programBytes      = 1 << 10
	bytesPerCharacter = 100
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(slices.Concat(variables(), meters()),
		cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(maxNesting),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		cel.RegexProgramSizeLimit(maxBytes),
	)...)
})

var programs = budget.NewCache[string, cel.Program](cacheBytes)

var errCostly = problem.Field("filter", "could cost more than %d steps for an event; use fewer loops within loops", maxCost)

// Check returns a problem, with the place of the mistake, unless expression is a filter.
func Check(expression string) error {
	if len(expression) > maxBytes {
		return problem.Field("filter", "may be up to %d bytes long", maxBytes)
	}
	env, err := environment()
	if err != nil {
		return fmt.Errorf("set up CEL: %w", err)
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return explain(issues)
	}
	if result := ast.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return problem.Field("filter", "must be true or false, and is a %s", result)
	}
	if estimate, err := env.EstimateCost(ast, ordinarySizes{}); err != nil || estimate.Max > maxCost {
		return errCostly
	}
	compiled, err := program(expression)
	if err != nil {
		return err
	}
	// The estimate is blind to the size of what an expression builds by itself.
	_, err = evaluate(compiled, []byte(blankEvent))
	if _, over := errors.AsType[interpreter.EvalCancelledError](err); over {
		return errCostly
	}
	return nil
}

// Match reports whether an event's JSON passes an expression that Check has passed.
func Match(expression string, json []byte) bool {
	compiled, err := program(expression)
	if err != nil {
		return false
	}
	matches, _ := evaluate(compiled, json) // an error is no match
	return matches
}

func evaluate(compiled cel.Program, json []byte) (bool, error) {
	values, err := valuesOf(json)
	if err != nil {
		return false, err
	}
	result, _, err := compiled.Eval(values)
	return err == nil && result == types.True, err
}

func program(expression string) (cel.Program, error) {
	if compiled, ok := programs.Get(expression); ok {
		return compiled, nil
	}
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	ast, issues := env.Parse(expression)
	patternBytes := 0
	if issues.Err() == nil {
		patternBytes, issues = addMeters(ast)
	}
	if issues.Err() == nil {
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	compiled, err := env.Program(ast, cel.CostTracking(actualCosts{}), cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, problem.Field("filter", "%v", err)
	}
	// Patterns are overestimated where they repeat a class, and a program that was not kept would be compiled for each event.
	size := min(programBytes+bytesPerCharacter*len(expression)+patternBytes, cacheBytes/2)
	programs.Add(expression, compiled, int64(size))
	return compiled, nil
}

func explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	cause := first.Message
	if strings.HasSuffix(cause, "namespace") {
		cause += "; write event.namespace"
	}
	return problem.Field("filter", "at %d:%d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, cause)
}

type ordinarySizes struct{}

func (ordinarySizes) EstimateSize(cost.AstNode) *cost.SizeEstimate {
	return &cost.SizeEstimate{Max: assumedSize}
}

func (ordinarySizes) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}
