package budget

import "testing"

func TestACacheKeepsWhatWasUsedLastWithinItsBytes(t *testing.T) {
	c := NewCache[string, int](10)
	c.Add("old", 1, 4)
	c.Add("unused", 2, 4)
	c.Add("replaced", 3, 2)
	c.Get("old")
	c.Add("replaced", 4, 5)
	c.Add("huge", 5, 11)
	for key, want := range map[string]int{"old": 1, "unused": 0, "replaced": 4, "huge": 0} {
		if got, _ := c.Get(key); got != want {
			t.Errorf("%s holds %d, want %d", key, got, want)
		}
	}
}
