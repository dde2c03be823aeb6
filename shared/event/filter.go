package event

import (
	"slices"
	"strings"

	"github.com/eventail-dev/eventail/shared/problem"
)

// MaxFilterValues limits each list of a filter.
const MaxFilterValues = 100

// A Filter narrows a set of events. The values of one list are ORed, the lists
// are ANDed, and an empty list passes everything.
type Filter struct {
	Types             []string `json:"types,omitempty"`
	NamespacePrefixes []string `json:"namespacePrefixes,omitempty"`
	Workflows         []string `json:"workflows,omitempty"`
	ExecutionIDs      []string `json:"executionIds,omitempty"`
	PrincipalIDs      []string `json:"principalIds,omitempty"`
}

// Match reports whether the event passes the filter.
func (f *Filter) Match(e *Meta) bool {
	return matchAny(f.Types, e.Type, MatchType) &&
		matchAny(f.NamespacePrefixes, e.Namespace, isPrefixOf) &&
		oneOf(f.Workflows, e.Workflow) &&
		oneOf(f.ExecutionIDs, e.ExecutionID) &&
		oneOf(f.PrincipalIDs, e.PrincipalID)
}

// FillFrom gives each of the filter's empty lists that of another.
func (f *Filter) FillFrom(other *Filter) {
	fill := func(list *[]string, from []string) {
		if len(*list) == 0 {
			*list = from
		}
	}
	fill(&f.Types, other.Types)
	fill(&f.NamespacePrefixes, other.NamespacePrefixes)
	fill(&f.Workflows, other.Workflows)
	fill(&f.ExecutionIDs, other.ExecutionIDs)
	fill(&f.PrincipalIDs, other.PrincipalIDs)
}

// CheckFilterSize returns a problem, naming field, if a list has too many values.
func CheckFilterSize(field string, values []string) error {
	if len(values) > MaxFilterValues {
		return problem.Field(field, "has %d values, and may have %d", len(values), MaxFilterValues)
	}
	return nil
}

func matchAny(wanted []string, value string, match func(wanted, value string) bool) bool {
	for _, w := range wanted {
		if match(w, value) {
			return true
		}
	}
	return len(wanted) == 0
}

func oneOf(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func isPrefixOf(prefix, value string) bool { return strings.HasPrefix(value, prefix) }
