package hint

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// The pauses between two polls of a log, which goes through these states after each commit or hint:
//
//	busy ── quietTime ──▶ settling ── registered, and settleTime ──▶ asleep
//
// A watch that begins among many, on a log that has long been silent, has only its registration to settle.
const (
	busyPause     = 100 * time.Millisecond
	settlingPause = 500 * time.Millisecond
	// distrustPause is for a log that would be asleep, while hints can't be relied on.
	distrustPause = time.Second

	// settleTime covers a writer whose clock is 5 s behind, and one that listed the watchers just before this one registered.
	settleTime = 7 * time.Second
	// Up to fewWatches begin as busy. If thousands did, a new process would do little else.
	fewWatches = 10

	registrationLife = 2 * time.Hour
	// renewWithin outlasts the longest pause, and the difference between two clocks.
	renewWithin = 20 * time.Minute
	// registerSpread, for each watch, keeps thousands that begin together to a few hundred writes a second.
	registerSpread  = 2500 * time.Microsecond
	registerTimeout = time.Second
	registerRetry   = 10 * time.Second
)

// A Watch says when to poll one log. One goroutine calls its methods.
type Watch struct {
	mailbox *Mailbox
	name    string
	woken   chan struct{}
	// registeredAt is since when it has been registered without a gap.
	registeredAt, registeredUntil, nextRegistration time.Time
	// spread puts off its first registration.
	spread time.Duration
	// staggered says that it has had a pause of a random length since it was last polled in step with others.
	staggered bool

	// The rest is guarded by mailbox.mu.
	busyUntil, settlingFrom time.Time
	asleep                  bool
	// isNew holds from a beginning among many watches until the first poll or hint.
	isNew bool
}

// Watch begins to watch an organization's log, in place of any earlier watch of it. The caller must Close it.
func (m *Mailbox) Watch(org string) *Watch {
	w := &Watch{mailbox: m, name: nameOf(org), woken: make(chan struct{}, 1)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches[w.name] = w
	w.markBusy()
	if len(m.watches) > fewWatches {
		w.busyUntil, w.isNew = time.Time{}, true
		w.spread = m.config.Clock.Jitter(time.Duration(len(m.watches)) * registerSpread)
		w.nextRegistration = w.settlingFrom.Add(w.spread)
	}
	return w
}

// Close ends the watch. Its registration stays until it expires.
func (w *Watch) Close() {
	m := w.mailbox
	var stop func()
	m.mu.Lock()
	if m.watches[w.name] == w {
		delete(m.watches, w.name)
		delete(m.unhinted, w.name)
	}
	if len(m.watches) == 0 {
		stop, m.stop = m.stop, nil
	}
	m.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Moved notes that a poll found a commit.
func (w *Watch) Moved() {
	w.mailbox.mu.Lock()
	defer w.mailbox.mu.Unlock()
	if w.asleep {
		w.mailbox.unhinted[w.name] = time.Now()
	}
	w.markBusy()
}

func (w *Watch) markBusy() {
	w.busyUntil = time.Now().Add(quietTime)
	w.settlingFrom, w.asleep, w.isNew = w.busyUntil, false, false
}

func (w *Watch) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Pause is for after a poll that found nothing. silence is the time since the log's last commit.
// It returns how long to wait for the next poll, and a channel that cuts that short.
func (w *Watch) Pause(ctx context.Context, silence time.Duration) (time.Duration, <-chan struct{}) {
	w.countEarlier(silence)
	if w.needsRegistration() {
		w.register(ctx)
	}
	pause, needsHints := w.choosePause()
	if needsHints && w.mailbox.mayOverlapOlder(ctx) {
		pause, w.staggered = min(pause, inStep(distrustPause)), false
	}
	return pause, w.woken
}

// countEarlier lets a new watch count the silence before it began.
func (w *Watch) countEarlier(silence time.Duration) {
	w.mailbox.mu.Lock()
	defer w.mailbox.mu.Unlock()
	if w.isNew && silence > quietTime+settleTime {
		w.settlingFrom, w.nextRegistration = time.Now().Add(-settleTime), time.Now().Add(w.spread)
	}
	w.isNew = false
}

// inStep returns the time until the next multiple of a pause, so that many logs' polls can share a call to storage.
func inStep(pause time.Duration) time.Duration {
	return time.Until(time.Now().Truncate(pause).Add(pause))
}

// needsRegistration is false for a process's only log, which costs little more to poll than a mailbox does.
func (w *Watch) needsRegistration() bool {
	w.mailbox.mu.Lock()
	defer w.mailbox.mu.Unlock()
	now := time.Now()
	return len(w.mailbox.watches) > 1 && !now.Before(w.settlingFrom) && !now.Before(w.nextRegistration)
}

func (w *Watch) register(ctx context.Context) {
	m, begun := w.mailbox, time.Now()
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	err := m.config.Tables.Write(ctx, port.Put(watcherKey(w.name, m.id), nil).Until(m.config.Clock.Now().Add(registrationLife)))
	if err != nil {
		w.nextRegistration = begun.Add(registerRetry + m.config.Clock.Jitter(registerRetry)) // the log is polled meanwhile
		return
	}
	if begun.After(w.registeredUntil) {
		w.registeredAt = time.Now()
	}
	w.registeredUntil = begun.Add(registrationLife)
	w.nextRegistration = w.registeredUntil.Add(-renewWithin)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.startPolling()
}

// choosePause also reports whether the pause relies on hints.
func (w *Watch) choosePause() (pause time.Duration, needsHints bool) {
	m := w.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	now, wasStaggered := time.Now(), w.staggered
	w.asleep, w.staggered = false, false
	switch {
	case len(m.watches) == 1 || now.Before(w.busyUntil):
		return busyPause, false
	case now.Sub(w.settlingFrom) < settleTime || w.registeredUntil.Sub(now) < renewWithin:
		return inStep(settlingPause), false
	case now.Sub(w.registeredAt) < settleTime:
		// Only a writer that missed the registration is left. The pauses double, so its commit waits about as long as it took to write.
		pause = inStep(settlingPause) + now.Sub(w.registeredAt).Truncate(settlingPause)
	default:
		w.asleep = true
		pause = min(time.Duration(len(m.watches))*m.PausePerWatch, m.config.LongestPause)
	}
	if now.Before(m.distrustUntil) {
		return min(pause, inStep(distrustPause)), true
	}
	w.staggered = w.asleep
	if w.staggered && !wasStaggered {
		pause -= m.config.Clock.Jitter(pause) // so that logs that were opened together take turns
	}
	return pause, true
}
