package lru_test

import (
	"slices"
	"testing"

	"github.com/eventail-dev/eventail/shared/lru"
)

func TestTrimStopsAtTheFirstEntryThatIsWanted(t *testing.T) {
	cache := lru.New[int, int](10)
	for _, n := range []int{1, 3, 4, 5} {
		cache.Add(n, n)
	}
	removed := lru.Trim(cache, func(n int) bool { return n%2 == 1 })
	if left := cache.Values(); removed != 2 || !slices.Equal(left, []int{4, 5}) {
		t.Errorf("%d were removed and %v left, want 2 and [4 5]", removed, left)
	}
}
