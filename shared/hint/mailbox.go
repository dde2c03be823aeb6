package hint

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// mailboxPoll is the most that a hint waits. It costs a process $0.82 a month.
	mailboxPoll    = 400 * time.Millisecond
	mailboxTimeout = 2 * time.Second
	// hintGrace is how long after its commit was found a hint may still come.
	hintGrace = 3 * time.Second

	// How long a process does without hints once one was missing, once its mailbox couldn't be read, and
	// after it has started at format 1, where a deploy may still be replacing a version that sends none.
	distrustAfterMiss  = 5 * time.Minute
	distrustAfterError = 10 * time.Second
	distrustAtStart    = 10 * time.Minute
)

// Config is what a Mailbox is made of. Every field is required.
type Config struct {
	Tables port.Tables
	Clock  port.Clock
	Logger *slog.Logger
	// AllSend reports whether every version that may run sends hints.
	AllSend func(context.Context) bool
	// LongestPause bounds the time between two polls of a log.
	LongestPause time.Duration
}

// A Mailbox takes one process's hints. It reads nothing until a Watch has registered.
type Mailbox struct {
	// PausePerWatch sets the time between two polls of a quiet log, so that all of them
	// together take two reads a second. It may be changed before the first Watch.
	PausePerWatch time.Duration

	config    Config
	id        string
	createdAt time.Time

	mu      sync.Mutex
	watches map[string]*Watch // by the log's name
	// stop is set while the mailbox is polled. It ends that, and waits.
	stop func()
	// unhinted has the logs that were found to have moved while they waited for a hint, and since when.
	unhinted      map[string]time.Time
	distrustUntil time.Time
}

// NewMailbox returns a mailbox that no other process has.
func NewMailbox(config Config) *Mailbox {
	return &Mailbox{
		PausePerWatch: 500 * time.Millisecond,
		config:        config, id: rand.Text(), createdAt: time.Now(),
		watches: map[string]*Watch{}, unhinted: map[string]time.Time{},
	}
}

// startPolling needs the lock.
func (m *Mailbox) startPolling() {
	if m.stop != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	m.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		for port.Sleep(ctx, mailboxPoll) == nil {
			m.poll(ctx)
		}
	}()
}

func (m *Mailbox) poll(ctx context.Context) {
	begun := time.Now()
	err := m.empty(ctx)
	if ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.distrust(distrustAfterError, err.Error())
		return
	}
	for name, since := range m.unhinted {
		if begun.Sub(since) > hintGrace {
			delete(m.unhinted, name)
			m.distrust(distrustAfterMiss, "a commit came without a hint")
		}
	}
}

// empty passes each hint to its watch, and then deletes it.
func (m *Mailbox) empty(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mailboxTimeout)
	defer cancel()
	var taken []port.Write
	for item, err := range port.Items(ctx, m.config.Tables, port.Query{Table: port.State, Partition: hintKey(m.id, "").Partition}) {
		if err != nil {
			return fmt.Errorf("read hints: %w", err)
		}
		m.take(item.Sort)
		taken = append(taken, port.Delete(item.Key).If(item.Version))
	}
	_ = port.WriteEach(ctx, m.config.Tables, taken) // one that stays, or that a later one has replaced, is taken again
	return nil
}

func (m *Mailbox) take(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.unhinted, name)
	if w := m.watches[name]; w != nil {
		w.markBusy()
		w.wake()
	}
}

// distrust has every log polled for a time. It needs the lock.
func (m *Mailbox) distrust(d time.Duration, cause string) {
	now := time.Now()
	if now.After(m.distrustUntil) {
		m.config.Logger.Warn("poll every log that has streams", "for", d.String(), "cause", cause)
		for _, w := range m.watches {
			w.wake()
		}
	}
	if now.Add(d).After(m.distrustUntil) {
		m.distrustUntil = now.Add(d)
	}
}

// mayOverlapOlder reports whether a deploy may still be replacing a version that sends no hints.
func (m *Mailbox) mayOverlapOlder(ctx context.Context) bool {
	return time.Since(m.createdAt) < distrustAtStart && !m.config.AllSend(ctx)
}
