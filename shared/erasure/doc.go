// Package erasure removes events' data, or a whole organization, from all that the service stores.
//
// An erasure is a stored job that goes through stages. Once it is done, no process serves the bytes and no store holds them:
//
//	events        rewrite commits ──▶ wait ──▶ erase responses ─────────────────────────────┬─▶ cleaners ──▶ scrub ──▶ done
//	organization  close ────────────▶ wait ──▶ delete subscriptions, records, commits, … ───┘
//
// No process is told of an erasure. Each keeps what it has read for a bounded time, and the wait outlasts that.
//
// A stage takes short steps, each of which may be repeated, and the job records how far it has come. So any number of
// processes may work on it, and each may be killed anywhere. Jobs are found through an index that is sorted by when they
// are due, which costs one read a minute when there are none.
package erasure
