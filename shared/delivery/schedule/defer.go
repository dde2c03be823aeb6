package schedule

import "context"

// Defer queues a message again that found no room, after a wait that doubles each time.
func (q *Queue) Defer(ctx context.Context, m Message) error {
	wait := m.Deferrals.Backoff()
	m.Deferrals = m.Deferrals.Next()
	return q.Postpone(ctx, m, q.Clock.Now().Add(wait+q.Clock.Jitter(wait)))
}
