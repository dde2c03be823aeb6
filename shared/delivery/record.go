package delivery

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const (
	// recordShards spreads a subscription's records, because one partition takes 1,000 writes a second.
	recordShards = 8
	// maxHistory holds more than two runs of the default schedule.
	maxHistory = 25
)

// A Status is where a delivery stands.
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
)

// Why a delivery failed.
const (
	reasonExhausted    = subscription.ReasonExhausted
	reasonInactive     = "subscription_inactive"
	reasonNotPermitted = "not_permitted"
	reasonExpired      = "event_expired"
)

// An Attempt is one request to a receiver.
type Attempt struct {
	At         time.Time `json:"at"`
	StatusCode int       `json:"statusCode,omitzero"`
	LatencyMs  int64     `json:"latencyMs"`
	Error      string    `json:"error,omitempty"`
	Response   string    `json:"response,omitempty"`
}

// A Record is the history of one event's delivery to one subscription.
type Record struct {
	// task is the one that last moved the delivery on.
	task
	SubscriptionID string `json:"-"`
	Status         Status `json:"status"`
	FailureReason  string `json:"reason,omitempty"`
	// Delivered stays true while a redelivery is pending, and however that ends.
	Delivered bool `json:"delivered,omitzero"`
	// DeadLettered says that it has run out of retries at some time, and has not succeeded since.
	DeadLettered  bool      `json:"deadLettered,omitzero"`
	Attempts      int       `json:"attempts"`
	History       []Attempt `json:"history"`
	NextAttemptAt time.Time `json:"next,omitzero"`
	// Activation is the subscription's, when the next attempt was scheduled.
	Activation int `json:"activation,omitzero"`

	version port.Version
}

func (r *Record) exists() bool { return r.version != port.Absent }

// hidden keeps an event that the owner may not see out of lists. Its record is
// there all the same, so that repeats of the task end, and a late write can't revive it.
func (r *Record) hidden() bool { return r.FailureReason == reasonNotPermitted && r.Attempts == 0 }

// took reports whether t has had its turn, though maybe not what follows from it.
func (r *Record) took(t *task) bool { return r.exists() && r.turn == t.turn }

// awaits reports whether t should be attempted.
func (r *Record) awaits(t *task) bool {
	switch {
	case t.requested():
		return r.Round != t.Round && (!t.Recovering || !r.Delivered)
	case t.Step == 0:
		return !r.exists()
	}
	return r.Status == Pending && r.next() == t.turn
}

// retrying reports whether a retry is scheduled and will be made.
func (r *Record) retrying(sub *subscription.Subscription) bool {
	return r.Status == Pending && receives(sub) && r.Activation == sub.Activation
}

func receives(sub *subscription.Subscription) bool { return sub.Active() && sub.URL != "" }

func (r *Record) addAttempt(result *webhook.Result) {
	r.Attempts++
	r.History = append(slices.Clone(r.History[max(0, len(r.History)+1-maxHistory):]), Attempt{
		At:         result.At.UTC().Truncate(time.Microsecond),
		StatusCode: result.StatusCode,
		LatencyMs:  result.Latency.Milliseconds(),
		Error:      result.Error,
		Response:   result.Response,
	})
}

func (r *Record) move(t *task, status Status, reason string) {
	r.task, r.Status, r.FailureReason, r.NextAttemptAt = *t, status, reason, time.Time{}
	r.derive()
}

// derive sets what follows from the status. A delivery that has once succeeded never
// ends as failed: the receiver has the event, and the failed attempts are in the history.
func (r *Record) derive() {
	r.DeadLettered = r.DeadLettered || r.FailureReason == reasonExhausted && !r.Delivered && !r.isTest()
	r.Delivered = r.Delivered || r.Status == Succeeded
	if r.Delivered && r.Status == Failed {
		r.Status, r.FailureReason = Succeeded, ""
	}
}

func (r route) recordPartition(shard uint64) string {
	return "delivery/" + r.org + "/" + r.subscription + "/" + strconv.FormatUint(shard, 10)
}

func (r route) recordKey(eventID string) port.Key {
	place, _ := eventlog.ParseID(r.org, eventID) // an id that doesn't parse has no record in any shard
	return port.Key{Table: port.Deliveries, Partition: r.recordPartition((place.Position + uint64(place.Index)) % recordShards), Sort: eventID}
}

func decodeRecord(subscriptionID string, item port.Item) (Record, error) {
	record, err := port.DecodeJSON[Record](item)
	record.SubscriptionID, record.version = subscriptionID, item.Version
	record.derive() // an older version may have written it
	return record, err
}

// records returns the record for each task. One that doesn't exist yet is empty.
func (s *Service) records(ctx context.Context, to route, tasks ...task) ([]Record, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	records, _, err := s.recordsAnd(ctx, to, tasks)
	return records, err
}

// recordsAnd reads other items in the same call as the records.
func (s *Service) recordsAnd(ctx context.Context, to route, tasks []task, others ...port.Key) ([]Record, map[port.Key]port.Item, error) {
	keys := make([]port.Key, len(tasks), len(tasks)+len(others))
	for i := range tasks {
		keys[i] = to.recordKey(tasks[i].EventID)
	}
	items, err := s.Tables.BatchGet(ctx, append(keys, others...))
	if err != nil {
		return nil, nil, fmt.Errorf("read deliveries: %w", err)
	}
	records := make([]Record, len(keys))
	for i, key := range keys {
		if records[i], err = decodeRecord(to.subscription, items[key]); err != nil {
			return nil, nil, err
		}
	}
	return records, items, nil
}

// update stores a change to t's record, which it reads again if another task changed it first.
func (s *Service) update(ctx context.Context, to route, t *task, record *Record, change func(*Record) bool) error {
	stale := false
	return port.RetryConflicts(ctx, s.Clock, func() error {
		if stale {
			current, err := s.records(ctx, to, *t)
			if err != nil {
				return err
			}
			*record = current[0]
		}
		stale = true
		if !change(record) {
			return nil
		}
		if record.Delivered && record.DeadLettered {
			if err := s.remindToPrune(ctx); err != nil {
				return err
			}
			record.DeadLettered = false
		}
		// It outlives both its event and its next attempt.
		keepUntil := s.Clock.Now().Add(s.Log.Lifetime())
		if retryBy := record.NextAttemptAt.Add(port.QueueRetention); retryBy.After(keepUntil) {
			keepUntil = retryBy
		}
		write := port.PutJSON(to.recordKey(t.EventID), record).If(record.version).Until(keepUntil)
		record.version = write.Version
		return s.Tables.Write(ctx, write)
	})
}
