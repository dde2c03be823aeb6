package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	// maxPerValue is how many subschemas may apply to one value, repeats included.
	maxPerValue = 5000
	// maxExplored bounds the search for a value that has more.
	maxExplored = 500_000
	// maxChain limits $refs and branches within each other. The validator looks back along them at each one.
	maxChain = 100
)

var errGrowth = errors.New("schema: its $refs multiply, so checking data could take exponential time; " +
	"where several branches recurse into the same property, describe that property once, outside them")

// An exploration follows a schema into every place that data could have, and finds what applies there.
type exploration struct {
	ids     map[*node]int
	seen    map[string]bool
	applied int
}

// checkGrowth refuses what leaves the schema, what loops on one value, and what multiplies.
// Recursion into smaller values, as for a tree, is fine.
func checkGrowth(roots []*node) error {
	e := exploration{ids: map[*node]int{}, seen: map[string]bool{}}
	var level [][]*node
	for _, root := range roots {
		level = append(level, []*node{root})
	}
	for depth := 0; depth <= event.MaxDataDepth && len(level) > 0; depth++ {
		var next [][]*node
		for _, schemas := range level {
			inner, err := e.visit(schemas)
			if err != nil {
				return err
			}
			next = append(next, inner...)
		}
		level = next
	}
	return nil
}

// visit takes the schemas for one value, and returns those for each value inside it.
func (e *exploration) visit(schemas []*node) ([][]*node, error) {
	if !e.isNew(schemas) {
		return nil, nil
	}
	inner, count := map[string][]*node{}, 0
	var apply func(s *node, chain []*node) error
	apply = func(s *node, chain []*node) error {
		if err := checkStep(s, chain); err != nil {
			return err
		}
		eachWithin(s, func(label string, sub *node) {
			inner[label] = append(inner[label], sub)
			e.applied++
		})
		count++
		e.applied++
		if count > maxPerValue || e.applied > maxExplored {
			return errGrowth
		}
		for sub := range alongside(s) {
			if err := apply(sub, append(chain, s)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, s := range schemas {
		if err := apply(s, nil); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Values(inner)), nil
}

func (e *exploration) isNew(schemas []*node) bool {
	ids := make([]int, len(schemas))
	for i, s := range schemas {
		if e.ids[s] == 0 {
			e.ids[s] = len(e.ids) + 1
		}
		ids[i] = e.ids[s]
	}
	slices.Sort(ids)
	key := fmt.Sprint(ids)
	seen := e.seen[key]
	e.seen[key] = true
	return !seen
}

func checkStep(s *node, chain []*node) error {
	place, inside := strings.CutPrefix(s.Location, address+"#")
	switch {
	case !inside: // the library resolves a $ref to a draft's own schema without the loader
		return errOutside(s.Location)
	case s.DynamicRef != nil || s.RecursiveRef != nil:
		return fmt.Errorf("schema: at %s, use $ref: $dynamicRef and $recursiveRef are not supported", problem.Quote("#"+place))
	case slices.Contains(chain, s):
		return fmt.Errorf("schema: a $ref leads from %s back to itself without going into the data, so it never ends", problem.Quote("#"+place))
	case len(chain) > maxChain:
		return fmt.Errorf("schema: %s is behind more than %d $refs and branches", problem.Quote("#"+place), maxChain)
	}
	return nil
}
