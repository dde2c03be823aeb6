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

func TestOnlySmallIdleOrganizationsAreDropped(t *testing.T) {
	clock := new(porttest.Clock)
	cache := roster.NewCache(64<<20, clock)
	cache.Add("large", "key", true, 1<<20)
	cache.Add("in use", "key", true, 8<<10)
	kept := cache.Bytes()
	cache.Add("idle", "key", true, 8<<10)
	idle := cache.Bytes() - kept
	clock.Advance(time.Minute)
	cache.Get("in use", "key")
	clock.Advance(time.Minute)
	if freed := cache.DropIdle(); freed != idle || cache.Bytes() != kept {
		t.Errorf("%d bytes were freed and %d kept, want %d and %d", freed, cache.Bytes(), idle, kept)
	}
	for org, want := range map[string]any{"large": true, "in use": true, "idle": nil} {
		if got := cache.Get(org, "key"); got != want {
			t.Errorf("%q has %v, want %v", org, got, want)
		}
	}
}
