// Package delivery gets each event to the subscriptions that are owed it.
//
// Dispatch turns commits into queued tasks, Deliver attempts them and schedules
// their retries, and Sweep queues the retries whose wait was too long for a
// queue to hold. Together they guarantee that:
//
//   - a delivery that is owed is always in a queue, in the due index or ahead of a line;
//   - a receiver's failure is recorded and acknowledged, never thrown at the queue;
//   - one receiver can't slow another;
//   - an ordered subscription gets one request at a time, in the log's order.
//
// Each may run in many processes at once, be killed anywhere, and be given its
// input again. Delivery is at least once.
package delivery

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// DefaultSchedule is the wait before each retry: about three days in all.
var DefaultSchedule = []time.Duration{
	5 * time.Second, 30 * time.Second, 5 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 12 * time.Hour, 18 * time.Hour, 24 * time.Hour,
}

// A Sender makes one attempt. *webhook.Sender is one.
type Sender interface {
	Send(ctx context.Context, request webhook.Request) webhook.Result
}

// A Service delivers events. Set every exported field before its first use.
type Service struct {
	Tables port.Tables
	Queues port.Queues
	// Shared says that other processes deliver too.
	Shared        bool
	Clock         port.Clock
	Log           *eventlog.Log
	Directory     *access.Directory
	Subscriptions *subscription.Store
	Sender        Sender
	Schedule      []time.Duration
	Logger        *slog.Logger

	lanes lanes
	// stints holds the ids of those that are running in this process.
	stints sync.Map
	// lastReminder is when this process last wrote the reminder to prune dead letters, or nil.
	lastReminder atomic.Pointer[time.Time]
}
