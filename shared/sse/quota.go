package sse

import (
	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/problem"
)

// The most streams that one process holds open.
const (
	maxStreams       = 50_000
	maxStreamsPerKey = 20_000
	// streamShare is how much of what others leave of maxStreams an organization may take.
	streamShare = 0.875
)

const tooManyStreams = "too_many_streams"

// A quota counts a process's open streams against their limits. It is not safe for concurrent use.
type quota struct {
	streams, descriptors *budget.Pool
	byOrg                counts[string]
	// A key that acts for tenants is counted in each by itself, so that one tenant's streams take nothing from another's.
	byPrincipal, byKey counts[budget.Holder]
}

func newQuota(descriptors *budget.Pool) *quota {
	return &quota{
		streams:     budget.NewPool(maxStreams, streamShare),
		descriptors: descriptors,
		byOrg:       counts[string]{},
		byKey:       counts[budget.Holder]{},
		byPrincipal: counts[budget.Holder]{},
	}
}

func holderOf(caller *access.Caller) budget.Holder {
	return budget.Holder{Org: caller.Org, Member: string(caller.Ref)}
}

func keyOf(caller *access.Caller) budget.Holder {
	return budget.Holder{Org: caller.Org, Member: caller.KeyID}
}

func (q *quota) open() int { return int(q.streams.Held()) }

// take counts one more stream until release, or returns the limit that it would pass.
func (q *quota) take(caller *access.Caller) error {
	holder := holderOf(caller)
	switch {
	case q.orgIsFull(caller):
		return errLimit("organization", *caller.OrgLimits.Streams)
	case q.principalIsFull(caller):
		return errLimit("principal", *caller.Limits.Streams)
	case q.byKey[keyOf(caller)] >= maxStreamsPerKey:
		return problem.New(problem.CodeRateLimited, tooManyStreams, "this key has %d streams open, which is the limit", maxStreamsPerKey)
	}
	if !q.streams.TryAcquire(holder, 1) {
		return errNoRoom(q.streams, "streams")
	}
	if !q.descriptors.TryAcquire(holder, 1) {
		q.streams.Release(holder, 1)
		return errNoRoom(q.descriptors, "connections")
	}
	q.count(caller, 1)
	return nil
}

func (q *quota) release(caller *access.Caller) {
	q.streams.Release(holderOf(caller), 1)
	q.descriptors.Release(holderOf(caller), 1)
	q.count(caller, -1)
}

func (q *quota) count(caller *access.Caller, n int) {
	q.byOrg.add(caller.Org, n)
	q.byPrincipal.add(holderOf(caller), n)
	q.byKey.add(keyOf(caller), n)
}

func (q *quota) orgIsFull(caller *access.Caller) bool {
	return reached(caller.OrgLimits.Streams, q.byOrg[caller.Org])
}

func (q *quota) principalIsFull(caller *access.Caller) bool {
	return reached(caller.Limits.Streams, q.byPrincipal[holderOf(caller)])
}

func reached(limit *int, open int) bool { return limit != nil && open >= *limit }

func errLimit(whose string, limit int) error {
	return problem.New(problem.CodeRateLimited, tooManyStreams, "limits.streams: this %s may have %d streams open", whose, limit)
}

// errNoRoom tells a pool that is full from a caller who has its share of it.
func errNoRoom(pool *budget.Pool, of string) error {
	if pool.Free() <= 0 {
		return problem.New(problem.CodeUnavailable, tooManyStreams, "this server has %d %s open, which is the limit", pool.Size(), of)
	}
	return problem.New(problem.CodeRateLimited, tooManyStreams, "this principal or its organization has its share of this server's %d %s", pool.Size(), of)
}

// counts has no entry for zero.
type counts[K comparable] map[K]int

func (c counts[K]) add(key K, n int) {
	c[key] += n
	if c[key] == 0 {
		delete(c, key)
	}
}
