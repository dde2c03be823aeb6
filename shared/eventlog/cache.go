package eventlog

import (
	"golang.org/x/sync/singleflight"

	"github.com/eventail-dev/eventail/shared/budget"
)

type commitName struct {
	org      string
	position uint64
}

// A commitCache holds the commits that were last appended or looked up, which
// streams and webhooks are about to need. Commits never change, so it is never stale.
type commitCache struct {
	commits *budget.Cache[commitName, *Commit]
	// reads lets the webhooks of one commit share one read of it.
	reads singleflight.Group
}

func newCommitCache(bytes int64) *commitCache {
	return &commitCache{commits: budget.NewCache[commitName, *Commit](bytes)}
}

func (c *commitCache) get(org string, position uint64) (*Commit, bool) {
	return c.commits.Get(commitName{org, position})
}

func (c *commitCache) add(commit *Commit) {
	c.commits.Add(commitName{commit.Org, commit.Position}, commit, commit.Footprint())
}
