package budget

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A Cache keeps the values that were used last, up to a number of bytes.
type Cache[K comparable, V any] struct {
	limit int64

	mu      sync.Mutex
	entries *simplelru.LRU[K, sized[V]]
	bytes   int64
}

type sized[V any] struct {
	value V
	bytes int64
}

// NewCache returns an empty cache that holds limit bytes.
func NewCache[K comparable, V any](limit int64) *Cache[K, V] {
	c := &Cache[K, V]{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e sized[V]) { c.bytes -= e.bytes }) // fails only if the size is not positive
	return c
}

// Get returns the value under key, if it is still kept.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(key)
	return e.value, ok
}

// Add keeps a value of that many bytes in place of the key's last. One that is larger than the cache is not kept.
func (c *Cache[K, V]) Add(key K, value V, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	if bytes > c.limit {
		return
	}
	c.entries.Add(key, sized[V]{value, bytes})
	c.bytes += bytes
	for c.bytes > c.limit {
		c.entries.RemoveOldest()
	}
}
