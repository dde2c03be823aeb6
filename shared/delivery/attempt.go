package delivery

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// A job is a task, with what has been read for it.
type job struct {
	to           route
	sub          subscription.Owned
	task         *task
	record       *Record
	waits        uint8
	failingSince time.Time
	// slot, unless zero, is when the rate limit lets the request go.
	slot time.Time
	// result is nil until a request has been made.
	result *webhook.Result
}

// run takes a task's turn if it is due, and then does what follows from the
// turn. A crash between the two is mended when the message comes again.
func (s *Service) run(ctx context.Context, j *job) error {
	if j.record.awaits(j.task) {
		if err := s.attempt(ctx, j); err != nil {
			return err
		}
	}
	if !j.record.took(j.task) {
		return nil
	}
	switch next := *j.task; {
	case j.record.Status == Pending:
		next.turn = next.next()
		return s.postpone(ctx, j.to.message(next), j.record.NextAttemptAt)
	case j.record.FailureReason == reasonExhausted && !j.task.isTest():
		if err := s.announceFailure(ctx, j.sub, j.task); err != nil {
			return err
		}
		return s.send(ctx, port.Exhausted, j.to.message(next).queued(0))
	}
	return nil
}

func (s *Service) attempt(ctx context.Context, j *job) error {
	if !j.slot.IsZero() {
		if err := s.nearSlot(ctx, j); err != nil {
			return err
		}
	}
	e, obstacle, err := s.eventOf(ctx, j.sub, j.task)
	switch {
	case err != nil:
		return err
	case obstacle != "":
		return s.abandon(ctx, j, obstacle)
	case !receives(j.sub.Subscription) || j.task.Step > 0 && !j.record.retrying(j.sub.Subscription):
		return s.abandon(ctx, j, reasonInactive)
	}
	if err := s.post(ctx, j, e); err != nil {
		return err
	}
	if j.result == nil {
		return s.missSlot(ctx, j)
	}
	return s.update(ctx, j.to, j.task, j.record, func(record *Record) bool {
		s.settle(record, j, j.result)
		return true
	})
}

// post makes the job's request and judges its result. There is none if the job's slot was missed.
func (s *Service) post(ctx context.Context, j *job, events ...event.Event) error {
	credentials, err := s.Subscriptions.Credentials(ctx, j.sub)
	if err != nil {
		return err
	}
	request := webhook.Request{URL: j.sub.URL, Secrets: credentials.Secrets, Headers: credentials.Headers}
	last := events[len(events)-1]
	request.ID, request.Type, request.Body = last.ID, last.Type, last.JSON
	if j.sub.MaxBatch > 0 {
		request.Body = append(event.AppendArray([]byte(`{"events":`), events), '}')
	}
	if !s.takeSlot(ctx, j) {
		return nil
	}
	result := s.Sender.Send(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err() // this process is stopping, which is not the receiver's failure
	}
	if j.result = &result; !result.OK() {
		s.Logger.InfoContext(ctx, "webhook attempt failed", "org", j.to.org, "subscription", j.to.subscription,
			"event", last.ID, "stage", result.Stage, "status", result.StatusCode)
	}
	return s.judge(ctx, j)
}

// eventOf returns the event to send, or the reason why it may not be sent.
func (s *Service) eventOf(ctx context.Context, sub subscription.Owned, t *task) (e event.Event, obstacle string, err error) {
	if t.isTest() {
		return event.Event{ID: t.EventID, Meta: event.Meta{Type: t.EventType}, JSON: []byte(t.TestBody)}, "", nil
	}
	switch e, err = s.Log.Kept(ctx, sub.By.Org, t.EventID); {
	case problem.Is(err, problem.CodeNotFound):
		return e, reasonExpired, nil
	case err == nil && !sub.By.Sees(&e.Meta):
		return e, reasonNotPermitted, nil
	}
	return e, "", err
}

// abandon ends a delivery as a failure, without an attempt.
func (s *Service) abandon(ctx context.Context, j *job, reason string) error {
	return s.update(ctx, j.to, j.task, j.record, func(record *Record) bool {
		if record.exists() && record.Status != Pending || !record.awaits(j.task) {
			return false
		}
		record.move(j.task, Failed, reason)
		return true
	})
}

// settle enters an attempt in the record, and decides what comes next.
func (s *Service) settle(record *Record, j *job, result *webhook.Result) {
	record.addAttempt(result)
	switch {
	case result.OK():
		record.move(j.task, Succeeded, "")
	case !record.awaits(j.task), j.task.requested() && !j.task.Recovering && record.retrying(j.sub.Subscription):
		// Another task has the delivery in hand, and its schedule stands. A recovery
		// takes the delivery over instead: a line that has handed it over retries no more.
	case !receives(j.sub.Subscription):
		record.move(j.task, Failed, reasonInactive)
	case j.task.Step >= len(s.Schedule):
		record.move(j.task, Failed, reasonExhausted)
	default:
		record.move(j.task, Pending, "")
		record.NextAttemptAt, record.Activation = s.retryTime(j.task.Step, result), j.sub.Activation
	}
}

// retryTime is when to try again after the attempt at step has failed.
func (s *Service) retryTime(step int, result *webhook.Result) time.Time {
	wait := s.Schedule[step]
	wait = max(wait+s.Clock.Jitter(wait/10), result.RetryAfter)
	return s.Clock.Now().Add(wait).UTC().Truncate(time.Microsecond)
}
