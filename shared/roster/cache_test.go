package roster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port/porttest"
	"github.com/eventail-dev/eventail/shared/roster"
)

// cacheWithSmallOnes is half full, with 50 organizations.
func cacheWithSmallOnes(clock *porttest.Clock) *roster.Cache {
	cache := roster.NewCache(cacheBytes, clock)
	for i := range 50 {
		cache.Add(fmt.Sprint("small", i), "key", i, cacheBytes/100)
	}
	return cache
}

func TestALargeOrganizationDisplacesNoSmallerOneInUse(t *testing.T) {
	cache := cacheWithSmallOnes(new(porttest.Clock))
	cache.Add("large", "whole", true, cacheBytes*3/4)
	for part := range 1000 {
		cache.Add("large", part, true, cacheBytes/1000)
	}
	for i := range 50 {
		if cache.Get(fmt.Sprint("small", i), "key") != i {
			t.Fatalf("the small organization %d was displaced", i)
		}
	}
	if cache.Get("large", 999) == nil || cache.Bytes() > cacheBytes {
		t.Errorf("the cache has %d bytes, or lacks the large organization's last value", cache.Bytes())
	}
}

func TestIdleOrganizationsMakeRoomForAValueThatFits(t *testing.T) {
	clock := new(porttest.Clock)
	cache := cacheWithSmallOnes(clock)
	clock.Advance(time.Minute)
	cache.Get("small0", "key")

	before := cache.Bytes()
	cache.Add("large", "key", true, 2*cacheBytes)
	if cache.Bytes() != before {
		t.Errorf("a value that can't fit took the cache from %d bytes to %d", before, cache.Bytes())
	}
	cache.Add("large", "key", true, cacheBytes*3/4)
	if cache.Get("large", "key") == nil || cache.Get("small0", "key") == nil || cache.Bytes() > cacheBytes {
		t.Errorf("the cache has %d bytes, or lacks an organization that is in use", cache.Bytes())
	}
}

func TestACollectionLargerThanTheCacheStillWorks(t *testing.T) {
	first, _, tables := twoRosters(t)
	fill(t, first, 100)
	cramped := open(tables, 4096)
	update(t, cramped, func(e *edit) { e.Put(idOf(7), new("new")) })
	wantValue(t, all(t, cramped), idOf(7), "new")
	wantValue(t, all(t, first), idOf(7), "new")
}
