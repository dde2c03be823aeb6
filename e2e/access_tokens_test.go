package e2e_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestAnAccessTokenLastsAsLongAsItsMinterChooses(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	for body, lifetime := range map[string]time.Duration{"": time.Hour, "{}": time.Hour, `{"expiresIn":604800}`: 7 * 24 * time.Hour} {
		earliest := time.Now().Add(lifetime).Truncate(time.Second)
		_, token := mintAccess(t, admin, body)
		if latest := time.Now().Add(lifetime); token.ExpiresAt.Before(earliest) || token.ExpiresAt.After(latest) {
			t.Errorf("%s: expiresAt is %s, want it between %s and %s", body, token.ExpiresAt, earliest, latest)
		}
	}
	for _, seconds := range []any{0, -1, 604801, 1.5, "60"} {
		admin.Post(t, "/v1/access-tokens", object{"expiresIn": seconds}).WantError(400, "expiresIn")
	}
	admin.Post(t, "/v1/access-tokens", object{"readonly": true}).WantError(400, "readonly")

	var key harness.Key
	keyEnd := time.Now().Add(10 * time.Minute).Truncate(time.Second)
	admin.Post(t, "/v1/principals/admin/keys", object{"expiresAt": keyEnd}).Want(201).Into(&key)
	_, token := mintAccess(t, admin.WithKey(key.Key), nil)
	wantEqual(t, "the end of a token whose key ends sooner", token.ExpiresAt, keyEnd)
}

func TestAnAccessTokenReadsWhatItsPrincipalAndItsMinterBothReadNow(t *testing.T) {
	t.Parallel()
	first, minterID := platform(t), uniqueID("minter")
	acme := putTenant(t, first)
	inWorkflow := func(name string) object { return object{"type": "a", "workflow": name, "executionId": "run"} }
	start := acme.Page(t, "/v1/events").NextCursor
	events := acme.PublishBatch(t, inWorkflow("a"), inWorkflow("b"), inWorkflow("c"))
	acme.PutPrincipal(t, "customer", harness.Allow("workflows:a"))
	minter := first.NewPrincipal(t, minterID, naming(actInOrganizations, "workflows:a", "workflows:b"))
	holder, _ := mintAccess(t, actingIn(minter, acme.id), object{"principalId": "customer"})
	wantToRead := func(want ...harness.Event) {
		t.Helper()
		harness.WantEvents(t, "the feed", holder.Feed(t, ""), want...)
		harness.WantEvents(t, "the readback", holder.Readback(t, "run"), want...)
		holder.Stream(t, globalStream+"?lastEventId="+start).Want(t, want...)
		holder.WithKey("").Stream(t, harness.ExecutionPath("run")+"?token="+newToken(t, holder)).Want(t, want...)
		holder.Get(t, "/v1/events/"+events[2].ID).WantError(404)
	}
	wantToRead(events[0])
	acme.PutPrincipal(t, "customer", harness.Allow("workflows:*"))
	wantToRead(events[0], events[1])
	first.PutPrincipal(t, minterID, naming(actInOrganizations, "workflows:b"))
	wantToRead(events[1])
}

func TestAnAccessTokenManagesOnlyItsPrincipalsSubscriptions(t *testing.T) {
	t.Parallel()
	acme, receiver := putTenant(t, platform(t)), harness.NewReceiver(t, harness.Accept)
	others := acme.NewPrincipal(t, "other", harness.Allow("*")).Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
	// The admin itself has *, and so the other's subscriptions too.
	holder, token := mintAccess(t, acme.Client, nil)
	viewer, _ := mintAccess(t, acme.Client, object{"readOnly": true})
	own := holder.Subscribe(t, receiver.URL, object{"events": []string{"a", "b"}})
	wantEqual(t, "the owner", own.PrincipalID, "admin")
	event := acme.Publish(t, ofType("a"))
	acme.AwaitDelivery(t, others, event.ID, "succeeded", 1)
	delivery := acme.AwaitDelivery(t, own, event.ID, "succeeded", 1)

	for _, client := range []*harness.Client{holder, viewer} {
		wantEqual(t, "the list", client.Subscriptions(t), []harness.Subscription{own})
		wantEqual(t, "the event's deliveries", readEvent(t, client, event.ID).Deliveries, []harness.Delivery{delivery})
		client.Get(t, others.Path()).WantError(404)
		client.Get(t, others.Path()+"/deliveries").WantError(404)
	}
	holder.Patch(t, others.Path(), object{"url": receiver.URL}).WantError(404)
	holder.Post(t, "/v1/subscriptions", object{"events": []string{"*"}, "principalId": "admin"}).WantError(403)

	// The subscription is its principal's, and outlives the token.
	acme.Delete(t, "/v1/access-tokens/"+token.ID).Want(204)
	later := acme.Publish(t, ofType("b"))
	harness.WantEvents(t, "the webhooks", receiver.Events(t, 2), event, later)
}

func TestAnAccessTokenSubscribesOnlyWhileBothCould(t *testing.T) {
	t.Parallel()
	admin, body := harness.NewOrg(t), object{"events": []string{"*"}}
	reader := admin.NewPrincipal(t, "reader", harness.Allow("events:read"))
	byItself, _ := mintAccess(t, reader, nil)
	byAdmin, _ := mintAccess(t, admin, object{"principalId": "reader"})
	for _, holder := range []*harness.Client{byItself, byAdmin} {
		holder.Post(t, "/v1/subscriptions", body).WantError(403)
		holder.Get(t, "/v1/subscriptions").WantError(403)
	}

	admin.PutPrincipal(t, "customer", harness.Allow("events:read", "subscriptions:manage"))
	holder, _ := mintAccess(t, admin.NewPrincipal(t, "minter", naming("events:read")), object{"principalId": "customer"})
	subscription := holder.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
	// A webhook would now carry what the minter can't read.
	admin.PutPrincipal(t, "customer", harness.Allow("events:read", "workflows:*", "subscriptions:manage"))
	holder.Post(t, "/v1/subscriptions", body).WantError(403)
	holder.Patch(t, subscription.Path(), object{"url": harness.NewReceiver(t, harness.Accept).URL}).WantError(403)
}

func TestAnAccessTokenTakesNoHeaderWhoeverItIsFor(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme := putTenant(t, first)
	tenants, _ := mintAccess(t, acme.Client, nil)
	platforms, _ := mintAccess(t, first, nil)
	for _, holder := range []*harness.Client{tenants, platforms} {
		for _, id := range []string{acme.id, "default", "nobody"} {
			actingIn(holder, id).Get(t, "/v1/events").WantError(403)
			actingIn(holder.WithKey(""), id).Get(t, globalStream+"?token="+newToken(t, holder)).WantError(403)
		}
		holder.Get(t, "/v1/organizations").WantError(403)
		holder.Post(t, "/v1/events", forTenant(acme.id, "a")).WantError(403)
		holder.WithKey("").Get(t, globalStream+"?token="+holder.Key).WantError(401)
	}
}

func TestAnAccessTokenHoldsOnlyAsItWasGiven(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	holder, token := mintAccess(t, admin, nil)
	for i := range len(token.Token) {
		typo := "a"
		if token.Token[i] == 'a' {
			typo = "b"
		}
		admin.WithKey(token.Token[:i]+typo+token.Token[i+1:]).Get(t, "/v1/events").WantError(401)
	}
	holder.Get(t, "/v1/events").Want(200)
}

func TestWhatEndsAnAccessTokenEndsItsStreams(t *testing.T) {
	t.Parallel()
	first := platform(t)
	type setting struct {
		acme            tenant
		minterID, keyID string
		token           accessToken
	}
	endings := map[string]func(setting){
		"its revocation":     func(s setting) { s.acme.Delete(t, "/v1/access-tokens/"+s.token.ID).Want(204) },
		"that of all":        func(s setting) { s.acme.Delete(t, "/v1/access-tokens").Want(204) },
		"that of its key":    func(s setting) { first.Delete(t, "/v1/principals/"+s.minterID+"/keys/"+s.keyID).Want(204) },
		"its minter's end":   func(s setting) { first.Delete(t, "/v1/principals/"+s.minterID).Want(204) },
		"its minter's grant": func(s setting) { first.PutPrincipal(t, s.minterID, harness.Allow("*")) },
		"a new principal with its principal's id": func(s setting) {
			s.acme.Delete(t, "/v1/principals/customer").Want(204)
			s.acme.PutPrincipal(t, "customer", harness.Allow("*"))
		},
	}
	// Streams are checked every few seconds, so all wait together.
	streams := map[string][]*harness.Stream{}
	var survivors []func()
	for name, end := range endings {
		s := setting{acme: putTenant(t, first), minterID: uniqueID("minter")}
		s.acme.PutPrincipal(t, "customer", harness.Allow("*"))
		first.PutPrincipal(t, s.minterID, harness.Allow("*", actInOrganizations))
		key := first.NewKey(t, s.minterID)
		holder, token := mintAccess(t, actingIn(first.WithKey(key.Key), s.acme.id), object{"principalId": "customer"})
		s.keyID, s.token = key.ID, token
		browser, unused := first.WithKey(""), newToken(t, holder)
		streams[name] = []*harness.Stream{holder.Stream(t, globalStream), browser.Stream(t, harness.ExecutionPath("run")+"?token="+newToken(t, holder))}

		end(s)
		holder.Get(t, "/v1/events").WantError(401)
		browser.Get(t, globalStream+"?token="+unused).WantError(401)
		fresh, _ := mintAccess(t, s.acme.Client, nil)
		survivor := fresh.Stream(t, globalStream)
		survivors = append(survivors, func() { survivor.Want(t, s.acme.Publish(t, ofType("a"))) })
	}
	for name, ended := range streams {
		for _, stream := range ended {
			wantEqual(t, "the rest of the stream after "+name, stream.Rest(t), nil)
		}
	}
	for _, check := range survivors {
		check()
	}
}

func TestALongPollGetsNothingThatFollowsItsTokensEnd(t *testing.T) {
	t.Parallel()
	acme := putTenant(t, platform(t))
	holder, token := mintAccess(t, acme.Client, nil)
	var answer harness.Answer
	var poll errgroup.Group
	poll.Go(func() (err error) {
		answer, err = holder.Send(t.Context(), "GET", "/v1/events?wait=20&types=secret", nil)
		return err
	})
	// By the end of this, the other poll is almost surely waiting. If it isn't, its answer is the same.
	holder.Page(t, "/v1/events?wait=1")
	acme.Delete(t, "/v1/access-tokens/"+token.ID).Want(204)
	acme.Publish(t, ofType("secret"))
	if err := poll.Wait(); err != nil || answer.Status != 401 {
		t.Errorf("got %d %s (%v), want a 401", answer.Status, answer.Body, err)
	}
}

func TestAnAccessTokenExpiresWithItsStreams(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	holder, _ := mintAccess(t, admin, object{"expiresIn": 9})
	stream, unused := holder.Stream(t, globalStream), newToken(t, holder)

	wantEqual(t, "the rest of the stream", stream.Rest(t), nil)
	holder.Get(t, "/v1/events").WantError(401, "expired")
	admin.WithKey("").Get(t, globalStream+"?token="+unused).WantError(401)
}

func TestAKeyEndsOnlyTheAccessTokensThatItMay(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	customer := harness.Allow("events:read", "subscriptions:manage")
	fr, us := admin.NewPrincipal(t, "fr", customer.Under("eu/fr/")), admin.NewPrincipal(t, "us", customer.Under("us/"))
	forFR, _ := mintAccess(t, admin, object{"principalId": "fr"})
	byFR, _ := mintAccess(t, fr, nil)
	byUS, usToken := mintAccess(t, us, nil)
	byAdmin, _ := mintAccess(t, admin, nil)
	wantStatuses := func(want ...int) {
		t.Helper()
		got := pluck([]*harness.Client{forFR, byFR, byUS, byAdmin}, func(c *harness.Client) int { return c.Get(t, "/v1/events").Status })
		wantEqual(t, "the tokens' answers", got, want)
	}

	for _, id := range []string{usToken.ID, usToken.Token, "tok_none", "%00", strings.Repeat("x", 3000)} {
		fr.Delete(t, "/v1/access-tokens/"+id).WantError(404)
	}
	admin.NewPrincipal(t, "auditor", harness.Allow("events:read", "subscriptions:read")).Delete(t, "/v1/access-tokens").Want(204)
	wantStatuses(200, 200, 200, 200)
	fr.Delete(t, "/v1/access-tokens").Want(204)
	wantStatuses(401, 401, 200, 200)
	admin.NewPrincipal(t, "regional", harness.Allow("*").Under("us/")).Delete(t, "/v1/access-tokens").Want(204)
	wantStatuses(401, 401, 401, 200)
	admin.Delete(t, "/v1/access-tokens/"+usToken.ID).WantError(404)
}

func TestAnAccessTokenIsInNoLogOrStore(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	holder, token := mintAccess(t, putTenant(t, server.Client(harness.AdminKey)).Client, nil)
	holder.Get(t, "/v1/events").Want(200)
	holder.Get(t, "/v1/me").WantError(403)
	bound := boundToken(t, holder, object{"executionId": "run"})

	server.Stop(t, syscall.SIGTERM)
	wantAbsent(t, "what is stored", server.Stored(t), token.Token, bound)
	wantAbsent(t, "the logs", server.Logs()+server.Stdout(), token.Token, bound)
}
