// Package hint lets a process stop polling quiet logs, where other processes append to them.
//
//	watcher ── registers ──▶ watchers/<log> ◀── reads, beside a commit that ends a silence ── writer
//	   ▲                                                                                        │
//	   └──── polls one partition for all of its logs ──── hints/<mailbox> ◀──── puts a hint ────┘
//
// A hint only saves work. It says no more than "poll this log for a while", so it may come before its commit,
// twice, or for a commit that fails. A log is still polled now and then without one, and a process that
// finds a commit for which no hint came goes back to polling all of its logs.
//
// Nothing that is stored names an organization, and all of it expires.
package hint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// quietTime is the silence after which a commit needs a hint. A watcher polls for longer than that after each commit.
	quietTime = 5 * time.Second
	// repeatEvery has a log that stays busy send a hint now and then, in case its first was lost.
	repeatEvery = time.Minute
	// A call that stalls is given up after sendTimeout. With sendTries, that bounds what hints can add to a publish.
	sendTimeout = 500 * time.Millisecond
	sendTries   = 2
	// hintLife is for the hints that are left when a process has ended.
	hintLife = time.Hour
)

// nameOf returns what stands for an organization's log in keys.
func nameOf(org string) string {
	sum := sha256.Sum256([]byte(org))
	return hex.EncodeToString(sum[:12])
}

// watcherKey is in a table that a log's writers can read, and whose writes a busy server batches.
func watcherKey(name, mailbox string) port.Key {
	return port.Key{Table: port.Access, Partition: "watchers/" + name, Sort: mailbox}
}

func hintKey(mailbox, name string) port.Key {
	return port.Key{Table: port.State, Partition: "hints/" + mailbox, Sort: name}
}

// IsDue reports whether a commit needs a hint, given its recorded time and that of the commit before it.
func IsDue(previous, next time.Time) bool {
	return next.Sub(previous) >= quietTime || !next.Truncate(repeatEvery).Equal(previous.Truncate(repeatEvery))
}

// Send puts a hint into the mailbox of each process that watches an organization's log. If none does, it costs one read.
func Send(ctx context.Context, tables port.Tables, clock port.Clock, org string) (err error) {
	for range sendTries {
		err = trySend(ctx, tables, clock, org)
		if err == nil {
			break
		}
	}
	return err
}

func trySend(ctx context.Context, tables port.Tables, clock port.Clock, org string) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	name, now := nameOf(org), clock.Now()
	var hints []port.Write
	for watcher, err := range port.Items(ctx, tables, port.Query{Table: port.Access, Partition: watcherKey(name, "").Partition}) {
		if err != nil {
			return fmt.Errorf("list a log's watchers: %w", err)
		}
		if watcher.Expires.After(now) {
			hints = append(hints, port.Put(hintKey(watcher.Sort, name), nil).Until(now.Add(hintLife)))
		}
	}
	return port.WriteEach(ctx, tables, hints)
}

// Forget removes the registrations for a deleted organization's log.
func Forget(ctx context.Context, tables port.Tables, org string) error {
	for {
		more, err := port.DeleteSome(ctx, tables, port.Access, watcherKey(nameOf(org), "").Partition)
		if !more || err != nil {
			return err
		}
	}
}
