// Package lru makes caches that keep the entries that were used last.
package lru

import (
	hashicorp "github.com/hashicorp/golang-lru/v2"
)

// A Cache is safe for concurrent use.
//
// It is an interface for the sake of build times. Go compiles a generic type's methods
// again in every package that can reach the type, even through another's private field.
type Cache[K comparable, V any] interface {
	Get(key K) (value V, ok bool)
	// Peek is a Get that doesn't count as a use.
	Peek(key K) (value V, ok bool)
	GetOldest() (key K, value V, ok bool)
	// Values returns a copy of them all, from the one that was used longest ago.
	Values() []V
	Len() int

	Add(key K, value V) (evicted bool)
	// PeekOrAdd adds the value only if the key has none.
	PeekOrAdd(key K, value V) (previous V, found, evicted bool)
	Remove(key K) (found bool)
	RemoveOldest() (key K, value V, ok bool)
}

// New returns an empty cache for that many entries, or for one if that is less.
func New[K comparable, V any](entries int) Cache[K, V] {
	cache, _ := hashicorp.New[K, V](max(entries, 1)) // it fails only for a size under 1
	return cache
}

// Trim removes the entries that were used longest ago, for as long as unwanted holds of them, and returns how many.
// It may also remove one that was replaced at that very moment.
func Trim[K comparable, V any](cache Cache[K, V], unwanted func(V) bool) (removed int) {
	for {
		key, value, ok := cache.GetOldest()
		if !ok || !unwanted(value) {
			return removed
		}
		cache.Remove(key)
		removed++
	}
}
