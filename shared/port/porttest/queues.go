package porttest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// Queues tests an implementation of port.Queues. The queues must start empty.
func Queues(t *testing.T, queues port.Queues) {
	s := queueSuite{queues}
	t.Run("RoundTrip", s.roundTrip)
	t.Run("ManyMessages", s.manyMessages)
	t.Run("AtTheLimits", s.atTheLimits)
	t.Run("PastTheLimits", s.pastTheLimits)
	t.Run("Waiting", s.waiting)
	t.Run("Delay", s.delay)
	t.Run("Release", s.release)
	t.Run("Redrive", s.redrive)
}

type queueSuite struct{ port.Queues }

// receive waits for exactly the messages given, in any order, and leaves them in flight.
func (s queueSuite) receive(t *testing.T, queue port.Queue, want ...port.Message) []port.Received {
	t.Helper()
	var all []port.Received
	missing := slices.Clone(want)
	for deadline := time.Now().Add(patience); len(missing) > 0; {
		batch, err := s.Receive(t.Context(), queue, time.Second)
		must(t, err)
		if len(batch) > port.MaxReceiveBatch || time.Now().After(deadline) {
			t.Fatalf("got a batch of %d, with %d messages still missing", len(batch), len(missing))
		}
		for _, got := range batch {
			i := slices.IndexFunc(missing, func(m port.Message) bool { return m.Body == got.Body && m.Group == got.Group })
			if i < 0 {
				t.Fatalf("%s gave the unexpected message %.40q of group %q", queue, got.Body, got.Group)
			}
			missing = slices.Delete(missing, i, i+1)
		}
		all = append(all, batch...)
	}
	return all
}

// consume receives and acknowledges exactly the messages given.
func (s queueSuite) consume(t *testing.T, queue port.Queue, want ...port.Message) {
	t.Helper()
	must(t, s.Ack(t.Context(), queue, s.receive(t, queue, want...)...))
}

func (s queueSuite) wantNone(t *testing.T, queue port.Queue) {
	t.Helper()
	if got, err := s.Receive(t.Context(), queue, 0); err != nil || len(got) > 0 {
		t.Fatalf("%s gave %d messages and error %v, want neither", queue, len(got), err)
	}
}

func wantElapsed(t *testing.T, start time.Time, least time.Duration) {
	t.Helper()
	// A server may keep its times in milliseconds.
	if elapsed := time.Since(start); elapsed < least-2*time.Millisecond {
		t.Errorf("took %s, want at least %s", elapsed, least)
	}
}

func (s queueSuite) roundTrip(t *testing.T) {
	queues := slices.Concat(port.WorkQueues, port.DeadLetterQueues)
	message := func(queue port.Queue) port.Message {
		return port.Message{Body: ` {"<b>R&D</b>":"\u0000 é😀` + "\u2028" + string(queue) + `"} `, Group: `!org/"sub"#~`, Subgroup: "part"}
	}
	for _, queue := range queues {
		must(t, s.Send(t.Context(), queue, message(queue)))
	}
	for _, queue := range queues {
		received := s.receive(t, queue, message(queue))
		s.wantNone(t, queue)
		must(t, s.Ack(t.Context(), queue, received...))
		s.wantNone(t, queue)
	}
}

func (s queueSuite) manyMessages(t *testing.T) {
	must(t, s.Send(t.Context(), port.Retries))
	must(t, s.Ack(t.Context(), port.Retries))
	must(t, s.Release(t.Context(), port.Retries, 0))

	var messages []port.Message
	for i := range 35 {
		// Some are equal, and each of those counts.
		messages = append(messages, port.Message{Body: fmt.Sprint(i % 30), Group: strings.Repeat("g", 1+i%2)})
	}
	must(t, s.Send(t.Context(), port.Retries, messages...))
	must(t, s.Release(t.Context(), port.Retries, 0, s.receive(t, port.Retries, messages...)...))
	s.consume(t, port.Retries, messages...)
	s.wantNone(t, port.Retries)
}

func (s queueSuite) atTheLimits(t *testing.T) {
	// Together they are more than one request to SQS can hold.
	messages := []port.Message{
		{Body: strings.Repeat("a", port.MaxMessageBytes), Group: strings.Repeat("g", port.MaxGroupBytes)},
		{Body: strings.Repeat("b", port.MaxMessageBytes/2), Group: "g"},
	}
	must(t, s.Send(t.Context(), port.Retries, messages...))
	s.consume(t, port.Retries, messages...)
}

func (s queueSuite) pastTheLimits(t *testing.T) {
	for name, message := range map[string]port.Message{
		"empty body":        {Group: "g"},
		"long body":         {Body: strings.Repeat("b", port.MaxMessageBytes+1), Group: "g"},
		"control character": {Body: "\x00", Group: "g"},
		"U+FFFF":            {Body: "\uffff", Group: "g"},
		"not UTF-8":         {Body: "\xff", Group: "g"},
		"empty group":       {Body: "b"},
		"long group":        {Body: "b", Group: strings.Repeat("g", port.MaxGroupBytes+1)},
		"space in group":    {Body: "b", Group: "a b"},
		"space in subgroup": {Body: "b", Group: "g", Subgroup: "a b"},
		"negative delay":    {Body: "b", Group: "g", Delay: -time.Second},
		"long delay":        {Body: "b", Group: "g", Delay: port.MaxDelay + time.Second},
	} {
		err := s.Send(t.Context(), port.Retries, port.Message{Body: "bystander", Group: "g"}, message)
		wantError(t, name, err, port.ErrLimit)
	}
	s.wantNone(t, port.Retries)
}

func (s queueSuite) waiting(t *testing.T) {
	message := port.Message{Body: "awaited", Group: "g"}
	sent := make(chan error, 1)
	time.AfterFunc(100*time.Millisecond, func() { sent <- s.Send(t.Context(), port.FirstAttempts, message) })
	received, err := s.Receive(t.Context(), port.FirstAttempts, port.MaxReceiveWait)
	must(t, err)
	must(t, <-sent)
	if len(received) != 1 {
		t.Fatalf("a waiting Receive gave %d messages, want 1", len(received))
	}
	must(t, s.Ack(t.Context(), port.FirstAttempts, received...))

	start := time.Now()
	received, err = s.Receive(t.Context(), port.FirstAttempts, time.Second)
	if err != nil || len(received) > 0 {
		t.Errorf("an empty queue gave %d messages and error %v", len(received), err)
	}
	wantElapsed(t, start, time.Second/2)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.Receive(ended, port.FirstAttempts, port.MaxReceiveWait)
	wantError(t, "receive after the context ended", err, context.Canceled)
}

func (s queueSuite) delay(t *testing.T) {
	// Rounding this delay down to whole seconds would make the message early.
	late := port.Message{Body: "late", Group: "g", Delay: 1200 * time.Millisecond}
	prompt := port.Message{Body: "prompt", Group: "g"}
	start := time.Now()
	must(t, s.Send(t.Context(), port.Retries, late, prompt))
	s.consume(t, port.Retries, late, prompt)
	wantElapsed(t, start, late.Delay)
}

func (s queueSuite) release(t *testing.T) {
	message := port.Message{Body: "released", Group: "g"}
	must(t, s.Send(t.Context(), port.Retries, message))
	received := s.receive(t, port.Retries, message)
	start := time.Now()
	must(t, s.Release(t.Context(), port.Retries, time.Second, received...))
	s.consume(t, port.Retries, message)
	wantElapsed(t, start, time.Second)
}

func (s queueSuite) redrive(t *testing.T) {
	for _, queue := range port.WorkQueues {
		message := port.Message{Body: "poison from " + string(queue), Group: "g"}
		must(t, s.Send(t.Context(), queue, message))
		for range port.MaxReceives {
			s.wantNone(t, port.Poisoned)
			must(t, s.Release(t.Context(), queue, 0, s.receive(t, queue, message)...))
		}
		// SQS moves the message when it would have been received once more.
		if got, err := s.Receive(t.Context(), queue, time.Second); err != nil || len(got) > 0 {
			t.Fatalf("%s gave %d messages and error %v after the last receive", queue, len(got), err)
		}
		// A dead-letter queue has no limit of its own.
		for range port.MaxReceives + 1 {
			must(t, s.Release(t.Context(), port.Poisoned, 0, s.receive(t, port.Poisoned, message)...))
		}
		s.consume(t, port.Poisoned, message)
	}
}
