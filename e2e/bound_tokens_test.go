package e2e_test

import (
	"maps"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestABoundStreamSendsNothingOutsideItsFilters(t *testing.T) {
	t.Parallel()
	acme := putTenant(t, platform(t))
	inside := object{"type": "job.step", "namespace": "eu/fr", "workflow": "export", "executionId": "run", "principalId": "ada"}
	but := func(field, value string) object {
		event := maps.Clone(inside)
		event[field] = value
		return event
	}
	holder, _ := mintAccess(t, acme.Client, nil)
	for _, test := range []struct {
		bound object
		// outside is an event that the bound leaves out, and asking a query that would select it too.
		outside object
		asking  string
	}{
		{object{"executionId": "run"}, but("executionId", "other"), "executionId=run,other"},
		{object{"executionId": []string{"run", "next"}}, but("executionId", "other"), "executionId=run,other"},
		{object{"event": "job.*"}, but("type", "invoice.paid"), "event=*"},
		{object{"namespace_prefix": "eu/"}, but("namespace", "us"), "namespace_prefix=eu,us"},
		{object{"workflow": "export"}, but("workflow", "billing"), "workflow=export,billing"},
		{object{"principalId": "ada"}, but("principalId", "bob"), "principalId=ada,bob"},
		{object{"executionId": "run", "event": "job.*"}, but("type", "invoice.paid"), "executionId=run"},
	} {
		start := acme.Page(t, "/v1/events?latest=true").NextCursor
		var streams []*harness.Stream
		open := func(query string) {
			for _, minter := range []*harness.Client{acme.Client, holder} {
				for _, path := range []string{globalStream + "?", globalStream + "?" + test.asking + "&", harness.ExecutionPath("run") + "?"} {
					streams = append(streams, acme.WithKey("").Stream(t, path+query+"&token="+boundToken(t, minter, test.bound)))
				}
			}
		}
		open("lastEventId=" + start)
		events := acme.PublishBatch(t, test.outside, inside, test.outside, inside)
		open("lastEventId=" + start) // these replay what the others got live
		for _, stream := range streams {
			stream.Want(t, events[1], events[3])
			stream.Close()
		}
	}
}

func TestABoundTokenNarrowsAndIsNarrowed(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	reader, browser := admin.NewPrincipal(t, "reader", harness.Allow("events:read")), admin.WithKey("")
	step := func(eventType string) object { return object{"type": eventType, "executionId": "run"} }
	events := admin.PublishBatch(t, step("b"), object{"type": "a", "executionId": "run", "workflow": "billing"}, step("a"))
	// An execution's whole history is replayed, within the bound and the minter's permissions.
	browser.Stream(t, harness.ExecutionPath("run")+"?token="+boundToken(t, reader, object{"event": "a"})).Want(t, events[2])

	narrower := browser.Stream(t, globalStream+"?event=a&token="+boundToken(t, reader, object{"event": []string{"a", "b"}}))
	another := browser.Stream(t, harness.ExecutionPath("run")+"?token="+boundToken(t, admin, object{"executionId": "mine"}))
	narrower.Want(t, admin.PublishBatch(t, step("b"), step("a"))[1])
	another.WantNothingWaiting(t)
}

func TestAnEmptyBoundIsRefused(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	for _, field := range []string{"executionId", "event", "namespace_prefix", "workflow", "principalId"} {
		for _, empty := range []any{"", " ", nil, []string{}, []string{"a", ""}, []any{nil}, 7} {
			admin.Post(t, "/v1/streams/token", object{field: empty}).WantError(400, field)
		}
	}
	admin.Post(t, "/v1/streams/token", object{"execution_id": "run"}).WantError(400, "execution_id")
	admin.Post(t, "/v1/streams/token?executionId=run", nil).WantError(400, "executionId")
	// A user's text must not add an execution.
	admin.Post(t, "/v1/streams/token", object{"executionId": "mine,theirs"}).WantError(400, "executionId")
}

func TestAStreamTokenHoldsOnlyWhereItWasMinted(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme, globex := putTenant(t, first), putTenant(t, first)
	browser := first.WithKey("")
	path := func(minter *harness.Client) string { return globalStream + "?token=" + newToken(t, minter) }

	actingIn(browser, globex.id).Get(t, path(acme.Client)).WantError(403)
	actingIn(browser, "default").Get(t, path(acme.Client)).WantError(403)
	actingIn(browser, acme.id).Get(t, path(first)).WantError(403)
	actingIn(browser, "").Get(t, path(acme.Client)).WantError(400, organizationHeader)

	stream := actingIn(browser, acme.id).Stream(t, path(acme.Client))
	stream.Want(t, acme.Publish(t, ofType("a")))
}
