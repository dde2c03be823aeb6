package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// A versioned is a record that has an ETag, and two changes that each make another version of it.
type versioned struct {
	path, method  string
	first, second any
	deletable     bool
}

// eachVersioned runs a test on a record of each kind.
func eachVersioned(t *testing.T, test func(*testing.T, *harness.Client, versioned)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T, *harness.Client) versioned{
		"principal": func(t *testing.T, admin *harness.Client) versioned {
			admin.PutPrincipal(t, "p", harness.Allow("events:read"))
			return versioned{"/v1/principals/p", "PUT", harness.Allow("events:read").Under("acme/"), harness.Allow("workflows:*"), true}
		},
		"subscription": func(t *testing.T, admin *harness.Client) versioned {
			subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
			return versioned{subscription.Path(), "PATCH", object{"description": "first"}, object{"events": []string{"b"}}, true}
		},
		"event type": func(t *testing.T, admin *harness.Client) versioned {
			admin.Put(t, "/v1/event-types/a", object{}).Want(200)
			return versioned{"/v1/event-types/a", "PUT", object{"status": "retired"}, object{"description": "second"}, false}
		},
		"consumer": func(t *testing.T, admin *harness.Client) versioned {
			events := admin.PublishBatch(t, times(3, ofType("a"))...)
			admin.Put(t, "/v1/consumers/c", object{"cursor": events[0].ID}).Want(200)
			return versioned{"/v1/consumers/c", "PUT", object{"cursor": events[2].ID}, object{"cursor": events[1].ID}, true}
		},
		"organization": func(*testing.T, *harness.Client) versioned {
			return versioned{"/v1/organization", "PATCH", object{"strictEventTypes": true}, object{"strictEventTypes": false}, false}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := harness.NewOrg(t)
			test(t, admin, create(t, admin))
		})
	}
}

func etagOf(t *testing.T, response harness.Response) string {
	t.Helper()
	tag := response.Header.Get("ETag")
	if len(tag) < 3 || !strings.HasPrefix(tag, `"`) || !strings.HasSuffix(tag, `"`) {
		t.Fatalf("the answer %d %s has the ETag %q, want a quoted one", response.Status, response.Body, tag)
	}
	return tag
}

func TestAStaleEditUndoesNothing(t *testing.T) {
	eachVersioned(t, func(t *testing.T, admin *harness.Client, v versioned) {
		stale := admin.WithHeader("If-Match", etagOf(t, admin.Get(t, v.path)))
		changed := etagOf(t, stale.Do(t, v.method, v.path, v.first).Want(200))
		stale.Do(t, v.method, v.path, v.second).WantError(412, "If-Match", "changed")
		if v.deletable {
			stale.Delete(t, v.path).WantError(412)
		}
		wantEqual(t, "the ETag after the refusals", etagOf(t, admin.Get(t, v.path)), changed)

		changed = etagOf(t, admin.WithHeader("If-Match", changed).Do(t, v.method, v.path, v.second).Want(200))
		if v.deletable {
			current := admin.WithHeader("If-Match", changed)
			current.Delete(t, v.path).Want(204)
			current.Do(t, v.method, v.path, v.first).WantError(412)
		}
	})
}

func TestOfRacingEditsOfOneVersionOneWins(t *testing.T) {
	eachVersioned(t, func(t *testing.T, admin *harness.Client, v versioned) {
		editor := admin.WithHeader("If-Match", etagOf(t, admin.Get(t, v.path)))
		statuses := map[int]int{}
		for _, answer := range race(t, 6, editor, v.method, v.path, v.first) {
			statuses[answer.Status]++
		}
		wantEqual(t, "the answers", statuses, map[int]int{200: 1, 412: 5})
	})
}

func TestIfMatchIsReadAsProxiesAndShellsLeaveIt(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	const path = "/v1/principals/p"
	tag := etagOf(t, admin.Put(t, path, harness.Allow()))
	for _, spell := range []func(string) string{
		func(tag string) string { return "W/" + tag },
		func(tag string) string { return strings.Trim(tag, `"`) },
		func(tag string) string { return `"another", ` + tag },
		func(string) string { return "*" },
	} {
		tag = etagOf(t, admin.WithHeader("If-Match", spell(tag)).Put(t, path, harness.Allow()).Want(200))
	}
	admin.WithHeader("If-Match", "").Put(t, path, harness.Allow()).WantError(400, "If-Match", "empty")
	admin.WithHeader("If-Match", `""`).Put(t, path, harness.Allow()).WantError(412)

	admin.NewKey(t, "p")
	response := admin.WithHeader("If-Match", tag).Put(t, path, harness.Allow()).Want(200)
	if exposed := response.Header.Get("Access-Control-Expose-Headers"); !strings.Contains(exposed, "ETag") {
		t.Errorf("a page on another origin can read only %q", exposed)
	}
}

func TestWhatIsGoneOrHiddenFailsIfMatchAlike(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	deleted := etagOf(t, admin.Put(t, "/v1/principals/p", harness.Allow()))
	admin.Delete(t, "/v1/principals/p").Want(204)
	for _, tag := range []string{deleted, "*"} {
		admin.WithHeader("If-Match", tag).Put(t, "/v1/principals/p", harness.Allow()).WantError(412, "no longer exists")
		admin.WithHeader("If-Match", tag).Delete(t, "/v1/principals/p").WantError(412)
		admin.WithHeader("If-Match", tag).Put(t, "/v1/event-types/absent", object{}).WantError(412)
	}
	admin.Get(t, "/v1/principals/p").WantError(404)
	admin.PutPrincipal(t, "p", harness.Allow())
	admin.WithHeader("If-Match", deleted).Put(t, "/v1/principals/p", harness.Allow()).WantError(412, "changed")

	hidden := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
	stranger := admin.NewPrincipal(t, "stranger", harness.Allow("subscriptions:manage")).WithHeader("If-Match", etagOf(t, admin.Get(t, hidden.Path())))
	wantEqual(t, "the answer about another's subscription",
		string(stranger.Patch(t, hidden.Path(), object{}).Want(412).Body),
		string(stranger.Patch(t, "/v1/subscriptions/sub_absent", object{}).Want(412).Body))
}

func TestARotationAndADisablingAreChangesToo(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(410)).URL, onlyJobs)
	stale := admin.WithHeader("If-Match", etagOf(t, admin.Get(t, subscription.Path())))
	rotated := etagOf(t, stale.Post(t, subscription.Path()+"/secret", object{"secret": "the-first-new-secret"}).Want(200))
	stale.Post(t, subscription.Path()+"/secret", object{"secret": "the-second-new-secret"}).WantError(412)

	admin.Publish(t, ofType("job.done"))
	harness.Eventually(t, "the disabling", func() bool { return !admin.Subscription(t, subscription).Active })
	admin.WithHeader("If-Match", rotated).Patch(t, subscription.Path(), object{"active": true}).WantError(412)
}

func TestIfNoneMatchOnlyCreates(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	creator := admin.WithHeader("If-None-Match", "*")
	for path, body := range map[string]string{
		"/v1/principals/p":  `{"permissions":[]}`,
		"/v1/event-types/a": `{}`,
		"/v1/consumers/c":   fmt.Sprintf(`{"cursor":%q}`, admin.Publish(t, ofType("a")).ID),
	} {
		creator.Put(t, path, body).Want(200)
		creator.Put(t, path, body).WantError(412, "exists already")
	}
}
