package simulation

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const visibilityTimeout = 90 * time.Second

// queues is SQS: every message that has not been acknowledged, oldest first.
type queues struct {
	messages []*message
	sent     int
}

type message struct {
	port.Received
	messageBody
	queue     port.Queue
	visibleAt time.Time
	receives  int
	acked     bool
}

func (m *message) visibleIn(queue port.Queue) bool {
	return !m.acked && m.queue == queue && !m.visibleAt.After(time.Now())
}

func (m *message) receive() port.Received {
	m.receives++
	m.visibleAt = time.Now().Add(visibilityTimeout)
	return m.Received
}

func (w *world) enqueue(queue port.Queue, sent port.Message) {
	w.queues.sent++
	m := &message{
		Received: port.Received{Body: sent.Body, Group: sent.Group, Receipt: strconv.Itoa(w.queues.sent)},
		queue:    queue, visibleAt: time.Now().Add(sent.Delay),
	}
	m.messageBody = decode[messageBody](w, []byte(sent.Body))
	w.queues.messages = append(w.queues.messages, m)
	if len(w.gone) > 0 {
		searchMessage(m, w.checkNotErased)
	}
	if w.contended || !slices.Contains(port.WorkQueues, queue) {
		return
	}
	if w.injects(lastReceive) {
		m.receives = port.MaxReceives - 1
	}
	delay := sent.Delay + w.upTo(50*time.Millisecond)
	if w.injects(delayedMessage) {
		delay += w.upTo(30 * time.Second)
	}
	w.spawn("deliver", delay, func(ctx context.Context) { w.consume(ctx, m) })
}

func (q *queues) ack(m *message) {
	m.acked = true
	q.messages = slices.DeleteFunc(q.messages, func(other *message) bool { return other == m })
}

// queuesPort is one process's way to the queues.
type queuesPort struct{ *process }

func (p queuesPort) Send(ctx context.Context, queue port.Queue, messages ...port.Message) error {
	what := "send to " + string(queue)
	for _, m := range messages {
		what += subscriptionIn(m.Subgroup) + eventsIn(m.Body) + ";"
	}
	if p.w.contended {
		calls := (len(messages) + sqsBatch - 1) / sqsBatch
		if err := wait(ctx, time.Duration(calls)*sqsCallTime); err != nil {
			return err
		}
	}
	return p.call(ctx, what, func() (err error) {
		if err := port.CheckMessages(messages); err != nil {
			p.w.failf("a send broke a limit: %w", err)
			return err
		}
		if p.w.injects(partialSend) {
			err = errNoAnswer
		}
		for _, m := range messages {
			if err == nil || p.w.oneIn(2) {
				p.w.enqueue(queue, m)
			}
		}
		return err
	})
}

func (p queuesPort) Receive(ctx context.Context, queue port.Queue, _ time.Duration) (batch []port.Received, err error) {
	err = p.call(ctx, "receive from "+string(queue), func() error {
		for _, m := range p.w.queues.messages {
			if m.visibleIn(queue) && len(batch) < port.MaxReceiveBatch {
				batch = append(batch, m.receive())
			}
		}
		return nil
	})
	return batch, err
}

func (p queuesPort) Ack(ctx context.Context, queue port.Queue, messages ...port.Received) error {
	return p.change(ctx, "ack in "+string(queue), messages, p.w.queues.ack)
}

func (p queuesPort) Release(ctx context.Context, queue port.Queue, delay time.Duration, messages ...port.Received) error {
	return p.change(ctx, "release in "+string(queue), messages, func(m *message) { m.visibleAt = time.Now().Add(delay) })
}

func (p queuesPort) change(ctx context.Context, what string, messages []port.Received, apply func(*message)) error {
	return p.call(ctx, what, func() error {
		for _, m := range slices.Clone(p.w.queues.messages) {
			if slices.ContainsFunc(messages, func(named port.Received) bool { return named.Receipt == m.Receipt }) {
				apply(m)
			}
		}
		return nil
	})
}
