package roster

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/eventail-dev/eventail/shared/lru"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// idleTime is how long after its last use an organization keeps its claim to the cache.
	idleTime = 10 * time.Second
	// DropIdle drops an organization that has not been used for keptTime, unless it has over maxDroppedBytes, and so would be slow to read again.
	keptTime        = 2 * time.Minute
	maxDroppedBytes = 256 << 10
	// What the cache itself takes for an organization, and for a value.
	orgOverhead, valueOverhead = 768, 192
)

// A Cache holds the snapshots of all of a process's rosters, and what is derived from them, up to a number of bytes.
//
// When it is full, idle organizations make room first, and then the one that has the most. So an organization
// may use all that the others leave, but never displaces a smaller one that is in use, as it would in a budget.Cache.
type Cache struct {
	limit int64
	clock port.Clock

	mu     sync.Mutex
	byUse  lru.Cache[string, *share]
	bySize sortedShares
	bytes  int64
}

// sortedShares is a B-tree. It is an interface for the reason that lru.Cache gives.
type sortedShares interface {
	Max() (*share, bool)
	ReplaceOrInsert(*share) (*share, bool)
	Delete(*share) (*share, bool)
}

// A share is what one organization has in the cache.
type share struct {
	org    string
	values lru.Cache[any, sized]
	bytes  int64
	usedAt time.Time
	// evictedAt is when it last lost a value for lack of room.
	evictedAt time.Time
}

type sized struct {
	value any
	bytes int64
}

// NewCache returns an empty cache that holds limit bytes.
func NewCache(limit int64, clock port.Clock) *Cache {
	smaller := func(a, b *share) bool {
		return cmp.Or(cmp.Compare(a.bytes, b.bytes), strings.Compare(a.org, b.org)) < 0
	}
	return &Cache{limit: limit, clock: clock, byUse: lru.New[string, *share](math.MaxInt), bySize: btree.NewG(degree, smaller)}
}

// Get returns the organization's value under key, or nil. As for a context's values, a key's type tells its owner.
func (c *Cache) Get(org string, key any) any {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.byUse.Get(org)
	if !ok {
		return nil
	}
	s.usedAt = now
	found, _ := s.values.Get(key)
	return found.value
}

// Add keeps a value of that many bytes in place of the key's last, if there is room for it.
func (c *Cache) Add(org string, key, value any, bytes int64) {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.byUse.Get(org)
	if !ok {
		s = &share{org: strings.Clone(org), values: lru.New[any, sized](math.MaxInt)}
		c.byUse.Add(s.org, s)
		c.resize(s, orgOverhead)
	}
	s.usedAt = now
	replaced, _ := s.values.Peek(key)
	added := sized{value, bytes + valueOverhead}
	s.values.Add(key, added)
	c.resize(s, added.bytes-replaced.bytes)
	if added.bytes+orgOverhead > c.limit {
		c.evict(s, key, now) // making room would be in vain
	}
	for c.bytes > c.limit {
		victim := c.victim(now)
		oldest, _, _ := victim.values.GetOldest()
		c.evict(victim, oldest, now)
	}
}

// Overflows reports whether the organization has lately lost a value for lack of room, so that it may be making the same ones over and over.
func (c *Cache) Overflows(org string) bool {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.byUse.Peek(org)
	return ok && now.Sub(s.evictedAt) <= idleTime
}

// Bytes is what the cache holds.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// DropIdle frees what small organizations have that are no longer in use, and returns its bytes.
func (c *Cache) DropIdle() (freed int64) {
	now := c.clock.Now()
	for _, s := range c.byUse.Values() {
		freed += c.dropIfIdle(s.org, now)
	}
	return freed
}

func (c *Cache) dropIfIdle(org string, now time.Time) (freed int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.byUse.Peek(org)
	if !ok || now.Sub(s.usedAt) < keptTime || s.bytes > maxDroppedBytes {
		return 0
	}
	c.drop(s)
	return s.bytes
}

func (c *Cache) victim(now time.Time) *share {
	_, leastUsed, _ := c.byUse.GetOldest()
	if now.Sub(leastUsed.usedAt) > idleTime {
		return leastUsed
	}
	largest, _ := c.bySize.Max()
	return largest
}

func (c *Cache) evict(s *share, key any, now time.Time) {
	s.evictedAt = now
	removed, _ := s.values.Peek(key)
	s.values.Remove(key)
	c.resize(s, -removed.bytes)
	if s.values.Len() == 0 {
		c.drop(s)
	}
}

func (c *Cache) drop(s *share) {
	c.byUse.Remove(s.org)
	c.bySize.Delete(s)
	c.bytes -= s.bytes
}

func (c *Cache) resize(s *share, by int64) {
	c.bySize.Delete(s)
	s.bytes += by
	c.bytes += by
	c.bySize.ReplaceOrInsert(s)
}
