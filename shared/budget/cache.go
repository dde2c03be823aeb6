package budget

import (
	"math"
	"sync"

	"github.com/eventail-dev/eventail/shared/lru"
)

// A Cache keeps the values that were used last, up to a number of bytes.
type Cache[K comparable, V any] struct {
	limit int64

	mu      sync.Mutex
	entries lru.Cache[K, sized[V]]
	bytes   int64
}

type sized[V any] struct {
	value V
	bytes int64
}

// NewCache returns an empty cache that holds limit bytes.
func NewCache[K comparable, V any](limit int64) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, entries: lru.New[K, sized[V]](math.MaxInt)}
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
	c.remove(key)
	if bytes > c.limit {
		return
	}
	c.entries.Add(key, sized[V]{value, bytes})
	c.bytes += bytes
	for c.bytes > c.limit {
		_, oldest, _ := c.entries.RemoveOldest()
		c.bytes -= oldest.bytes
	}
}

// Remove drops the value under key, if there is one.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

// RemoveOldest drops the values that were used longest ago, for as long as unwanted holds of them. It returns their bytes.
func (c *Cache[K, V]) RemoveOldest(unwanted func(V) bool) (freed int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		key, oldest, ok := c.entries.GetOldest()
		if !ok || !unwanted(oldest.value) {
			return freed
		}
		c.remove(key)
		freed += oldest.bytes
	}
}

func (c *Cache[K, V]) remove(key K) {
	removed, _ := c.entries.Peek(key)
	c.entries.Remove(key)
	c.bytes -= removed.bytes
}
