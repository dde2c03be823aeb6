package client

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/output"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

var deliveryTable = output.Table[eventail.Delivery]{
	Header: []string{"EVENT", "TYPE", "SUBSCRIPTION", "STATUS", "ATTEMPTS", "NEXT ATTEMPT", "LAST RESULT"},
	Row: func(d eventail.Delivery) []string {
		next, result := "", d.FailureReason
		if d.NextAttemptAt != nil {
			next = output.Time(*d.NextAttemptAt)
		}
		// That its event is erased says more than the last attempt does.
		if last := d.LastAttempt; last != nil && d.FailureReason != eventail.FailureErased {
			result = output.Shorten(cmp.Or(last.Error, strconv.Itoa(last.StatusCode))+" "+last.Response, dataWidth)
		}
		return []string{d.EventID, d.EventType, d.SubscriptionID, d.Status, strconv.Itoa(d.Attempts), next, result}
	},
	Empty: "No deliveries.",
}

func newDeliveries() *cobra.Command {
	var statuses []string
	list := connected(&cobra.Command{Use: "list SUBSCRIPTION", Short: "List a subscription's deliveries, newest first"},
		func(ctx context.Context, s session, args []string) error {
			return deliveryTable.Print(s.Printer, s.Deliveries.List(ctx, args[0], statuses...))
		})
	list.Flags().StringSliceVar(&statuses, "status", nil, "only these `statuses`: pending, succeeded or failed")
	return group("deliveries", "List deliveries, and send one again",
		`  eventail deliveries list SUBSCRIPTION --status failed
  eventail deliveries redeliver SUBSCRIPTION EVENT`,
		list,
		newRedeliver(),
	)
}

func newRedeliver() *cobra.Command {
	var key string
	command := connected(&cobra.Command{Use: "redeliver SUBSCRIPTION EVENT", Short: "Send an event again"},
		func(ctx context.Context, s session, args []string) error {
			if err := withKey(s.Deliveries, key).Redeliver(ctx, args[0], args[1]); err != nil {
				return err
			}
			return s.queued(args[0], args[1])
		})
	addIdempotencyFlag(command, &key)
	return command
}

func (s session) queued(subscriptionID, eventID string) error {
	return s.Result(fields{"subscriptionId": subscriptionID, "eventId": eventID},
		`Queued %s. "eventail deliveries list %s" shows how it went.`, eventID, subscriptionID)
}
