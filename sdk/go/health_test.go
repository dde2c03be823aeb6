package eventail_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func subscribe(t *testing.T, client *eventail.Client, settings eventail.NewSubscription) eventail.Subscription {
	t.Helper()
	settings.Secret, settings.Events = harness.Secret, []string{"job.*"}
	sub, err := client.Subscriptions.Create(t.Context(), settings)
	check(t, err)
	return sub
}

func TestABlockedSubscriptionIsFoundAndExplained(t *testing.T) {
	t.Parallel()
	ctx, platform := t.Context(), eventail.New(harness.Start(t, harness.Options{RetrySchedule: "1h"}).URL(), harness.AdminKey)
	_, err := platform.Organizations.Put(ctx, "acme", eventail.OrganizationChange{})
	check(t, err)
	client, receiver := platform.Organization("acme"), harness.NewReceiver(t, harness.Statuses(http.StatusNoContent, http.StatusBadGateway))
	off := subscribe(t, client, eventail.NewSubscription{URL: receiver.URL, Active: new(false), Description: "Billing, EU"})
	sub := subscribe(t, client, eventail.NewSubscription{URL: receiver.URL, Ordered: true})
	accepted := publish(t, client, "job.started")[0]
	later := publish(t, client, "job.failed", "job.done", "other")
	refused, behind, other := later[0], later[1], later[2]

	var stats eventail.Stats
	harness.Eventually(t, "both attempts", func() bool {
		sub, err = client.Subscriptions.Get(ctx, sub.ID)
		check(t, err)
		stats, err = client.Subscriptions.Stats(ctx, sub.ID, sub.CreatedAt, time.Time{})
		check(t, err)
		blocked := sub.Health.State == eventail.HealthBlocked && stats.Backlog.BlockedOn != ""
		return blocked && stats.Attempts == eventail.AttemptCounts{Succeeded: 1, Failed: 1}
	})
	wantEqual(t, stats.Backlog, eventail.Backlog{EventCount: eventail.EventCount{Events: 2, OldestRecordedAt: refused.RecordedAt}, BlockedOn: refused.ID})
	wantEqual(t, slices.ContainsFunc(stats.Buckets, func(b eventail.Bucket) bool { return b.Failed == 1 }), true)
	stats, err = client.Subscriptions.Stats(ctx, sub.ID, time.Time{}, sub.CreatedAt.Add(-time.Hour))
	check(t, err)
	wantEqual(t, stats.Attempts, eventail.AttemptCounts{})

	for _, c := range []struct {
		query eventail.SubscriptionQuery
		want  []eventail.Subscription
	}{
		{eventail.SubscriptionQuery{ByHealth: true, PrincipalIDs: []string{"admin"}}, []eventail.Subscription{sub, off}},
		{eventail.SubscriptionQuery{Health: []string{eventail.HealthDisabled}}, []eventail.Subscription{off}},
		{eventail.SubscriptionQuery{Text: "billing, eu"}, []eventail.Subscription{off}},
		{eventail.SubscriptionQuery{PrincipalIDs: []string{"nobody"}}, nil},
	} {
		found, err := eventail.Collect(client.Subscriptions.Search(ctx, c.query))
		check(t, err)
		wantEqual(t, found, c.want)
	}
	unhealthy, err := eventail.Collect(client.Subscriptions.Unhealthy(ctx))
	check(t, err)
	wantEqual(t, unhealthy, []eventail.Subscription{sub})
	inTenants, err := eventail.Collect(platform.Subscriptions.UnhealthyInTenants(ctx))
	check(t, err)
	wantEqual(t, inTenants, []eventail.TenantSubscription{{Organization: "acme", Subscription: sub}})

	for id, want := range map[string]string{
		accepted.ID: eventail.OutcomeSucceeded, refused.ID: eventail.OutcomePending, behind.ID: eventail.OutcomeWaiting, other.ID: eventail.OutcomeNotSelected,
	} {
		explanation, err := client.Deliveries.Explain(ctx, sub.ID, id)
		check(t, err)
		wantEqual(t, explanation.Outcome, want)
	}
	detail, err := client.Events.Get(ctx, behind.ID)
	check(t, err)
	wantEqual(t, []any{len(detail.Waiting), detail.Waiting[0].BlockedOn}, []any{1, refused.ID})

	for want, queries := range map[string][]eventail.DeliveryQuery{
		accepted.ID: {{Until: refused.RecordedAt}, {Types: []string{"*.started"}}},
		refused.ID:  {{Since: refused.RecordedAt}, {Statuses: []string{eventail.DeliveryPending}}},
	} {
		for _, query := range queries {
			found, err := eventail.Collect(client.Deliveries.Search(ctx, sub.ID, query))
			check(t, err)
			wantEqual(t, []any{len(found), found[0].EventID, found[0].LastAttempt.URL}, []any{1, want, sub.URL})
		}
	}
	sub, err = client.Subscriptions.RotateSecret(ctx, sub.ID, "the-secret-after-the-rotation", time.Hour)
	check(t, err)
	wantEqual(t, sub.OverlapEndsAt.Sub(sub.UpdatedAt).Round(time.Minute), time.Hour)
}

func TestARecoveryIsCountedStartedAndAwaited(t *testing.T) {
	t.Parallel()
	ctx, client, receiver := t.Context(), newClient(t), harness.NewReceiver(t, harness.Hold)
	missed, tooLate := publish(t, client, "job.missed")[0], publish(t, client, "job.late")[0]
	sub := subscribe(t, client, eventail.NewSubscription{URL: receiver.URL})
	since := missed.RecordedAt.Add(-time.Hour)
	for until, want := range map[time.Time]int{{}: 2, tooLate.RecordedAt: 1} {
		count, err := client.Subscriptions.CountMissed(ctx, sub.ID, since, until)
		check(t, err)
		wantEqual(t, count, eventail.EventCount{Events: want, OldestRecordedAt: missed.RecordedAt})
	}

	recovery, err := client.Subscriptions.StartRecovery(ctx, sub.ID, since, tooLate.RecordedAt)
	check(t, err)
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	running, err := client.Subscriptions.WaitForRecovery(stopping, sub.ID, recovery.ID, func(eventail.RecoveryProgress) { stop() })
	wantError(t, err, context.Canceled)
	wantEqual(t, []any{running.Status, running.Waiting}, []any{eventail.RecoveryRunning, 1})

	receiver.Request(t, 1).Answer(http.StatusNoContent)
	done, err := client.Subscriptions.WaitForRecovery(ctx, sub.ID, recovery.ID, nil)
	check(t, err)
	wantEqual(t, []any{done.Status, done.Events, done.Succeeded, done.Until}, []any{eventail.RecoveryDone, 1, 1, tooLate.RecordedAt})
	wantEqual(t, receiver.Events(t, 1)[0].ID, missed.ID)
	all, err := eventail.Collect(client.Subscriptions.Recoveries(ctx, sub.ID))
	check(t, err)
	wantEqual(t, all, []eventail.Recovery{done.Recovery})
}

func TestTheFeedIsSearchedInBothDirections(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newClient(t)
	var events []eventail.Event
	for n, note := range []string{"a, b", "c", "A, B", "c", "a, b"} {
		event, err := client.Events.Publish(ctx, eventail.Draft{Type: "t", Data: map[string]any{"n": n, "note": note}})
		check(t, err)
		events = append(events, event)
	}
	for _, c := range []struct {
		query eventail.FeedQuery
		want  []eventail.Event
	}{
		{eventail.FeedQuery{}, events},
		{eventail.FeedQuery{Since: events[1].RecordedAt, Until: events[4].RecordedAt}, events[1:4]},
		{eventail.FeedQuery{Before: events[3].ID}, events[:3]},
		{eventail.FeedQuery{Text: "a, b", Expression: "data.n > 0"}, []eventail.Event{events[2], events[4]}},
	} {
		c.query.Limit = 1
		forwards, err := eventail.Collect(client.Events.Iterate(c.query).All(ctx))
		check(t, err)
		wantEqual(t, forwards, c.want)
		c.query.Limit = 2
		backwards, err := eventail.Collect(client.Events.Backwards(ctx, c.query))
		check(t, err)
		slices.Reverse(backwards)
		wantEqual(t, backwards, c.want)
	}
	_, err := eventail.Collect(client.Events.Backwards(ctx, eventail.FeedQuery{Cursor: events[0].ID}))
	wantMention(t, err, "no Cursor")
	_, err = client.Events.List(ctx, eventail.FeedQuery{Expression: " "})
	wantMention(t, err, "blank")

	var handled []eventail.Event
	check(t, client.Events.Consume(ctx, "job", eventail.ConsumeOptions{Text: "a, b", Expression: "data.n < 2"}, func(_ context.Context, e eventail.Event) error {
		handled = append(handled, e)
		return nil
	}))
	wantEqual(t, handled, events[:1])
}

func TestAnAdminListsEveryonesConsumers(t *testing.T) {
	t.Parallel()
	ctx, admin := t.Context(), harness.NewOrg(t)
	client := eventail.New(harness.Shared(t).URL(), admin.Key)
	reader := eventail.New(harness.Shared(t).URL(), admin.NewPrincipal(t, "reader", harness.Allow("events:read")).Key)
	_, err := reader.Consumers.Put(ctx, "job", publish(t, client, "a", "b")[0].ID)
	check(t, err)
	all, err := eventail.Collect(client.Consumers.ListAll(ctx))
	check(t, err)
	wantEqual(t, []any{len(all), all[0].PrincipalID, all[0].Lag.Events}, []any{1, "reader", 1})
}
