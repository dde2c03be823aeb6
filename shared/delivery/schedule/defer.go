package schedule

import "context"

// Defer queues a message again that found no room, after a wait that doubles each time.
func (q *Queue) Defer(ctx context.Context, m Message) error {
	wait := m.Deferrals.Backoff()
	m.Deferrals = m.Deferrals.Next()
	return q.Postpone(ctx, m, q.Clock.Now().Add(wait+q.Clock.Jitter(wait)))
}

// DeferBriefly is Defer for a message that has waited seconds for its turn. That paces
// it, whereas a wait that doubled would outlast the crowd by up to ten minutes.
func (q *Queue) DeferBriefly(ctx context.Context, m Message) error {
	m.Deferrals = 0
	return q.Defer(ctx, m)
}
