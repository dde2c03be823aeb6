package service_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const secret = "a secret that is long enough"

func withEndpoint(settings subscription.Settings) subscription.Settings {
	settings.URL, settings.Secret = subscription.Set("http://127.0.0.1/hook"), subscription.Set(secret)
	return settings
}

func (f fixture) retire(name string) {
	servicetest.Must(f.Catalog.Put(f.t.Context(), f.Admin, name, catalog.Definition{Status: catalog.Retired}, etag.Always))(f.t)
}

// Each step fixes the fault that the step before was refused for.
func TestCreateReportsFaultsInOrder(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.retire("old")
		caller, key := f.reader(), strings.Repeat("k", 5000)
		settings := subscription.Settings{
			Events: subscription.Set([]string{"old"}), Workflows: subscription.Set([]string{}),
			RateLimit: subscription.Set(new(-1.0)), URL: subscription.Set("ftp://127.0.0.1/hook"),
		}
		for _, step := range []struct {
			want string
			fix  func()
		}{
			{"invalid_field: Idempotency-Key:", func() { key = "key" }},
			{"permission_missing:", func() { caller = f.Admin }},
			{"invalid_field: workflows:", func() { settings.Workflows.Value = []string{"w"} }},
			{"invalid_field: rateLimit:", func() { settings.RateLimit.Value = nil }},
			{"type_retired: events:", func() { settings.Events.Value = []string{"new"} }},
			{"url_not_allowed:", func() { settings.URL.Value = "http://127.0.0.1/hook" }},
			{"invalid_field: secret:", func() { settings.Secret = subscription.Set(secret) }},
			{"ok", func() {}},
		} {
			_, err := f.Subscriptions.Create(t.Context(), caller, settings, key)
			if got := outcome(err); !strings.HasPrefix(got, step.want) {
				t.Fatalf("got %s, want %s", got, step.want)
			}
			step.fix()
		}
	})
}

func TestARetiredTypeIsRefusedOnlyWhereItIsNew(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		first := servicetest.Must(f.Subscriptions.Create(t.Context(), f.Admin, types("old"), "key"))(t)
		other := f.subscribe(types("new"))
		f.retire("old")

		repeat := servicetest.Must(f.Subscriptions.Create(t.Context(), f.Admin, types("old"), "key"))(t)
		if repeat.ID != first.ID {
			t.Errorf("a repeat got %s, want %s", repeat.ID, first.ID)
		}
		for id, want := range map[string]string{first.ID: "ok", other.ID: `type_retired: events: "old" is retired`} {
			_, err := f.Subscriptions.Update(t.Context(), f.Admin, id, types("old", "new"), etag.Always)
			if got := outcome(err); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestTheCatalogsWarningsFollowTheOwnersAndAreRepeated(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		servicetest.Must(f.Catalog.SetStrict(t.Context(), f.Admin, new(true), etag.Always))(t)
		owner := f.caller("owner", access.Grant{Permissions: []string{access.ManageSubscriptions}})
		for range 2 {
			got := servicetest.Must(f.Subscriptions.Create(t.Context(), owner, types("unlisted"), "key"))(t).Warnings
			if len(got) != 2 || !strings.HasPrefix(got[0], "the owner has neither") || !strings.HasPrefix(got[1], `events: "unlisted" matches no type`) {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestOnlyAnUpdateWakesOrderedDelivery(t *testing.T) {
	update := func(settings subscription.Settings) func(fixture, string) error {
		return func(f fixture, id string) error {
			_, err := f.Subscriptions.Update(f.t.Context(), f.Admin, id, settings, etag.Always)
			return err
		}
	}
	disable := func(f fixture, id string) error {
		return f.Subscriptions.Disable(f.t.Context(), f.Admin, id, etag.Always)
	}
	for name, test := range map[string]struct {
		ordered  bool
		change   func(fixture, string) error
		refused  bool
		messages int
	}{
		"an update":              {ordered: true, change: update(types("b")), messages: 1},
		"switching ordering off": {ordered: true, change: update(subscription.Settings{Ordered: subscription.Set(false)}), messages: 1},
		"a refused update":       {ordered: true, change: update(types()), refused: true},
		"disabling":              {ordered: true, change: disable},
		"never ordered":          {change: update(types("b"))},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				f := newFixture(t)
				settings := withEndpoint(types("a"))
				settings.Ordered = subscription.Set(test.ordered)
				err := test.change(f, f.subscribe(settings).ID)
				if (err != nil) != test.refused {
					t.Fatalf("got %s", outcome(err))
				}
				if got := len(f.Drain(port.FirstAttempts)); got != test.messages {
					t.Errorf("got %d messages, want %d", got, test.messages)
				}
			})
		})
	}
}

func TestTheOverlapIsLimited(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		id := f.subscribe(withEndpoint(types("a"))).ID
		const month, refused = 30 * 24 * 60 * 60, "invalid_field: overlapSeconds: must be from 0 to 2592000"
		for _, test := range []struct {
			id, key string
			seconds int
			want    string
		}{
			{id, "", 0, "ok"},
			{id, "", month, "ok"},
			{id, "", month + 1, refused},
			{id, "", -1, refused},
			{id, "", math.MaxInt, refused},
			{"unknown", strings.Repeat("k", 5000), -1, refused},
		} {
			rotation := service.Rotation{Secret: secret, OverlapSeconds: test.seconds}
			saved, err := f.Subscriptions.RotateSecret(t.Context(), f.Admin, test.id, rotation, etag.Always, test.key)
			if got := outcome(err); got != test.want {
				t.Errorf("%d s: got %s, want %s", test.seconds, got, test.want)
			}
			if err == nil && time.Until(saved.OverlapUntil) != time.Duration(test.seconds)*time.Second {
				t.Errorf("%d s: the overlap ends at %s", test.seconds, saved.OverlapUntil)
			}
		}
	})
}

// A client may repeat a request across an upgrade, so the digest's input is a stored format.
func TestARotationsIdempotencyDigestIsStable(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		id := f.subscribe(withEndpoint(types("a"))).ID
		body := struct {
			Secret  string `json:"secret"`
			Overlap int    `json:"overlapSeconds"`
		}{secret, 60}
		key := servicetest.Must(idempotency.NewKey(f.Admin.Org, string(f.Admin.Ref), "key", "rotateSecret", []any{id, body}))(t)
		first := servicetest.Must(f.Core.Subscriptions.RotateSecret(t.Context(), f.Admin, id, subscription.Rotation{Secret: secret}, etag.Always, key))(t)

		repeat := servicetest.Must(f.Subscriptions.RotateSecret(t.Context(), f.Admin, id, service.Rotation{Secret: secret, OverlapSeconds: 60}, etag.Always, "key"))(t)
		if repeat.ETag() != first.ETag() {
			t.Error("the repeat rotated again")
		}
	})
}
