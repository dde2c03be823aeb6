package simulation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// This file is Lambda's triggers with their limits, for the runs that measure delay. In all other runs each
// stream record and each message gets an invocation of its own at once, so nobody ever waits for another.
//
// It is AWS at about a tenth of the size: a tenth of the stack's invocations, and calls to SQS one after another.

const (
	// deliveryConcurrency is how many invocations work on each queue.
	deliveryConcurrency = 10
	queuePoll           = 50 * time.Millisecond
	shardPoll           = 250 * time.Millisecond
	changeBatch         = 100

	// callTime is the least that a call to a port takes, and half of the most.
	callTime = 5 * time.Millisecond
	// sqsCallTime is what each sqsBatch messages add to a send.
	sqsCallTime = 20 * time.Millisecond
	sqsBatch    = 10

	// SQS calls a group noisy once it has this many messages in flight, which are also over a tenth of all in flight.
	// See "How Amazon SQS fair queues work". It also goes by processing time, which is left out, so it is fairer than this.
	noisyInFlight = 30
)

// contend makes calls take time side by side, and starts triggers that work until the end.
// Whatever they have not got to by then stays in the stream or in its queue.
func (w *world) contend(end time.Time) {
	w.contended, w.dispatched = true, map[commitID]time.Time{}
	w.maxLatency = 10 * time.Microsecond // or the scheduler itself would be what organizations wait for
	w.spawn("dispatch", 0, func(ctx context.Context) { w.followShard(ctx, end) })
	for _, queue := range port.WorkQueues {
		m := &mapping{w: w, queue: queue, inFlight: map[string]int{}, noisy: map[string]bool{}}
		for range deliveryConcurrency {
			m.idle = append(m.idle, w.newProcess())
		}
		w.spawn("poll", 0, func(ctx context.Context) { m.poll(ctx, end) })
	}
}

// followShard works on one shard that every organization shares, with one invocation at a time.
func (w *world) followShard(ctx context.Context, end time.Time) {
	p := w.newProcess()
	for time.Now().Before(end) {
		var items []port.Item
		for _, c := range w.stream[:min(len(w.stream), changeBatch)] {
			items = append(items, c.item)
		}
		if len(items) == 0 {
			w.sleep(ctx, shardPoll)
			continue
		}
		err := w.invokeIn(ctx, p, func(ctx context.Context, p *process) error { return p.Deliveries.Dispatch(ctx, items) })
		if err != nil {
			w.failf("dispatch failed without a fault: %w", err)
		}
		for _, c := range w.stream[:len(items)] {
			w.dispatched[c.commitID] = time.Now()
		}
		w.stream = w.stream[len(items):]
	}
}

// A mapping passes one fair queue's messages to its invocations. Each has a process to itself, as in Lambda.
type mapping struct {
	w     *world
	queue port.Queue
	idle  []*process
	// These are by message group.
	inFlight map[string]int
	noisy    map[string]bool
}

func (m *mapping) poll(ctx context.Context, end time.Time) {
	for time.Now().Before(end) {
		for len(m.idle) > 0 {
			batch := m.nextBatch()
			if len(batch) == 0 {
				break
			}
			m.deliver(batch)
		}
		if len(m.idle) == 0 {
			m.w.seen[allInvocationsBusy]++
		}
		m.w.sleep(ctx, queuePoll)
	}
}

// nextBatch takes the quiet groups' messages, oldest first, and then those of the noisy group with the fewest in flight.
func (m *mapping) nextBatch() []*message {
	var visible []*message
	for _, message := range m.w.queues.messages {
		if message.visibleIn(m.queue) {
			visible = append(visible, message)
		}
	}
	m.markNoisy(visible)
	rank := func(message *message) int {
		if !m.noisy[message.Group] {
			return -1
		}
		return m.inFlight[message.Group]
	}
	slices.SortStableFunc(visible, func(a, b *message) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.visibleAt.Compare(b.visibleAt))
	})
	return visible[:min(len(visible), port.MaxReceiveBatch)]
}

// markNoisy keeps a group noisy until its backlog is gone.
func (m *mapping) markNoisy(backlog []*message) {
	all := 0
	for _, count := range m.inFlight {
		all += count
	}
	noisy := map[string]bool{}
	for _, message := range backlog {
		count := m.inFlight[message.Group]
		noisy[message.Group] = m.noisy[message.Group] || count >= noisyInFlight && count > all/10
	}
	m.noisy = noisy
}

// deliver takes a process until the batch's slowest message is done. Each message gets
// its own call to Deliver, since the scheduler could not tell the calls of one apart.
func (m *mapping) deliver(batch []*message) {
	w, p, working := m.w, m.idle[0], len(batch)
	m.idle = m.idle[1:]
	for _, message := range batch {
		received := []port.Received{message.receive()}
		m.inFlight[message.Group]++
		w.spawn("deliver", 0, func(ctx context.Context) {
			err := w.invokeIn(ctx, p, func(ctx context.Context, p *process) error { return p.Deliveries.Deliver(ctx, received)[0] })
			if err != nil {
				w.failf("deliver failed without a fault: %w", err)
			}
			working--
			if working == 0 {
				m.finish(p, batch)
			}
		})
	}
}

func (m *mapping) finish(p *process, batch []*message) {
	m.idle = append(m.idle, p)
	for _, message := range batch {
		m.inFlight[message.Group]--
		m.w.queues.ack(message)
	}
}
