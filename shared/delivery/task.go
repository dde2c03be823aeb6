package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	messageFormat = 1
	// maxTasks lets one message carry several events, which divides the queue's cost.
	maxTasks = 10
	maxWaits = 10
)

// A message is the body of a queue message: work for one subscription.
type message struct {
	Format       int    `json:"v"`
	Org          string `json:"org"`
	Subscription string `json:"subscription"`
	Tasks        []task `json:"tasks,omitempty"`
	// Waits counts the times that the endpoint's gate has turned the tasks away.
	Waits uint8 `json:"waits,omitzero"`
	// Ticket, unless zero, is the tasks' place in the line for the rate limit.
	Ticket ticket `json:"ticket,omitzero"`
	// Scan, unless zero, stands in place of tasks. It alone may be for no one subscription.
	Scan scan `json:"scan,omitzero"`
	// Wake asks for a look at an ordered subscription's line. Tasks then only say what it had in hand.
	Wake bool `json:"wake,omitzero"`
	// Alarm, unless zero, is the time of the retry that the wake is for.
	Alarm time.Time `json:"alarm,omitzero"`
}

// A task asks for one attempt to deliver an event, which it names but doesn't hold.
type task struct {
	EventID   string `json:"event"`
	EventType string `json:"type"`
	turn
	// Recovering says to send nothing if the event has been delivered.
	Recovering bool `json:"recover,omitzero"`
	// TestBody is the whole of a test event, which is not in the log.
	TestBody string `json:"test,omitempty"`
}

func (t *task) isTest() bool { return t.TestBody != "" }

// A turn is a place in a delivery's life. A round is one run through the retry
// schedule: the first has no name, and each redelivery starts a named one.
// A record holds the turn that was last taken, which tells a task whether it is
// due, done or overtaken, however often and late its message arrives.
type turn struct {
	Round string `json:"round,omitempty"`
	// Step counts the retries within the round.
	Step int `json:"step,omitzero"`
}

func (t turn) next() turn { return turn{t.Round, t.Step + 1} }

// requested reports whether a client asked for this attempt.
func (t turn) requested() bool { return t.Round != "" && t.Step == 0 }

// A route names a subscription.
type route struct{ org, subscription string }

func (m *message) isScan() bool { return m.Scan != scan{} }

// byHand reports whether a client asked for this one attempt, and so is probing the endpoint itself.
func (m *message) byHand() bool {
	return len(m.Tasks) == 1 && m.Tasks[0].Step == 0 && !m.Tasks[0].Recovering && (m.Tasks[0].Round != "" || m.Tasks[0].isTest())
}

func (m *message) route() route { return route{m.Org, m.Subscription} }

func (r route) message(tasks ...task) message {
	return message{Format: messageFormat, Org: r.org, Subscription: r.subscription, Tasks: tasks}
}

func (r route) wake(alarm time.Time) message {
	m := r.message()
	m.Wake, m.Alarm = true, alarm
	return m
}

// messages packs tasks into as few messages as it may.
func (r route) messages(tasks []task) []port.Message {
	var messages []port.Message
	for some := range slices.Chunk(tasks, maxTasks) {
		messages = append(messages, r.message(some...).queued(0))
	}
	return messages
}

func (m message) queued(delay time.Duration) port.Message {
	body, err := json.Marshal(m)
	if err != nil {
		panic(fmt.Sprintf("encode message: %v", err)) // it holds only ids, types and JSON
	}
	return port.Message{Body: string(body), Group: cmp.Or(m.Subscription, "dispatch"), Delay: max(delay, 0)}
}

func decodeMessage(body string) (message, error) {
	var m message
	if err := json.Unmarshal([]byte(body), &m); err != nil {
		return m, fmt.Errorf("decode message: %w", err)
	}
	if m.Format != messageFormat || m.Org == "" || m.Subscription == "" && !m.isScan() || len(m.Tasks) > maxTasks {
		return m, errors.New("decode message: it is not in this version's format")
	}
	return m, nil
}

func (s *Service) send(ctx context.Context, queue port.Queue, messages ...port.Message) error {
	if len(messages) == 0 {
		return nil
	}
	if err := s.Queues.Send(ctx, queue, messages...); err != nil {
		return fmt.Errorf("send to queue %s: %w", queue, err)
	}
	return nil
}
