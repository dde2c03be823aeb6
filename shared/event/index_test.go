package event

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnIndexMissesNoMatchAndForgetsWhatIsRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(letters string) (s string) {
		for range random.IntN(4) {
			s += string(letters[random.IntN(len(letters))])
		}
		return s
	}
	list := func(letters string) (values []string) {
		for range random.IntN(3) * random.IntN(2) {
			values = append(values, text(letters))
		}
		return values
	}
	var index Index[*Filter]
	var filters []*Filter
	matches := 0
	for range 2000 {
		added := &Filter{list("ab*"), list("ab"), list("ab"), list("ab"), list("ab")}
		index.Add(added, added)
		if filters = append(filters, added); len(filters) > 50 {
			index.Remove(filters[0], filters[0])
			filters = filters[1:]
		}
		e := &Meta{Type: text("ab"), Namespace: text("ab"), Workflow: text("ab"), ExecutionID: text("ab"), PrincipalID: text("ab")}
		candidates := slices.Collect(index.Candidates(e))
		for _, f := range filters {
			if !f.Match(e) {
				continue
			}
			if matches++; !slices.Contains(candidates, f) {
				t.Fatalf("%+v matches %+v, and is no candidate", f, e)
			}
		}
	}
	for _, f := range filters {
		index.Remove(f, f)
	}
	if matches == 0 || len(index.buckets)+len(index.shapes) > 0 || index.Bytes() != 0 {
		t.Errorf("%d matches, and the emptied index holds %v", matches, index)
	}
}

func TestAnIndexTellsFiltersApartByWhereTheyDiffer(t *testing.T) {
	var index Index[int]
	for i := range 1000 {
		index.Add(i, &Filter{Types: []string{"job.*"}, NamespacePrefixes: []string{fmt.Sprintf("tenant%d/", i)}})
	}
	got := slices.Collect(index.Candidates(&Meta{Type: "job.done", Namespace: "tenant7/prod"}))
	if !slices.Contains(got, 7) || len(got) > 2 {
		t.Errorf("got the candidates %v, want 7 and at most one other", got)
	}
}
