package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// Each row lists what it lets through, so that the expected answer is not the rule written a second time.
var (
	anyWorkflow  = []string{"", "billing", "billing-eu"}
	anyNamespace = []string{"", "acme/prod", "acme/prod/certs", "acme/dev"}
	anyType      = []string{"job.completed", "certificate.issued"}

	permissionRows = []struct{ permissions, workflows []string }{
		{[]string{"events:publish"}, nil},
		{[]string{"events:read"}, []string{""}},
		{[]string{"workflows:billing"}, []string{"billing"}},
		{[]string{"workflows:*"}, []string{"billing", "billing-eu"}},
		{[]string{"events:read", "workflows:billing-eu"}, []string{"", "billing-eu"}},
		{[]string{"*"}, anyWorkflow},
	}
	scopeRows = []struct {
		namespace, prefix string
		namespaces        []string
	}{
		{"", "", anyNamespace},
		{"acme/prod", "", []string{"acme/prod"}},
		{"", "acme/prod", []string{"acme/prod", "acme/prod/certs"}},
	}
	filterRows = []filterRow{
		{"", "", nil, anyType, anyWorkflow, anyNamespace},
		{"types=job.*", "event=job.*", object{"events": []string{"job.*"}}, []string{"job.completed"}, anyWorkflow, anyNamespace},
		{"workflow=billing", "workflow=billing", object{"workflows": []string{"billing"}}, anyType, []string{"billing"}, anyNamespace},
		{
			"namespace_prefix=acme/", "namespace_prefix=acme/", object{"namespacePrefix": "acme/"},
			anyType, anyWorkflow, []string{"acme/prod", "acme/prod/certs", "acme/dev"},
		},
	}
)

// A filterRow is one filter in the spelling of each way out, and what passes it.
type filterRow struct {
	feed, stream                 string
	subscription                 object
	types, workflows, namespaces []string
}

// An observer is one cell of the table, listening on every way out.
type observer struct {
	name                  string
	client                *harness.Client
	workflows, namespaces []string
	filter                filterRow

	global, execution *harness.Stream
	subscription      harness.Subscription
	receiver          *harness.Receiver
}

func TestOneRuleServesAllFourWaysOut(t *testing.T) {
	t.Parallel()
	admin, stranger := harness.NewOrg(t), harness.NewOrg(t)
	observers := newObservers(t, admin)

	foreign := stranger.PublishBatch(t, everyKindOfEvent()...)
	events := admin.PublishBatch(t, everyKindOfEvent()...)

	for _, o := range observers {
		t.Run(o.name, func(t *testing.T) { o.wantExactly(t, events) })
	}
	// By now a stray event has had the whole table's time to arrive.
	for _, o := range observers {
		o.global.WantNothingWaiting(t)
		o.execution.WantNothingWaiting(t)
		o.receiver.Exactly(t, len(o.selected(events)))
	}
	harness.WantEvents(t, "the other organization's feed", stranger.Feed(t, ""), foreign...)
}

func everyKindOfEvent() (events []object) {
	for w, workflow := range anyWorkflow {
		for n, namespace := range anyNamespace {
			event := object{"type": anyType[(w+n)%2], "executionId": "run"}
			if workflow != "" {
				event["workflow"] = workflow
			}
			if namespace != "" {
				event["namespace"] = namespace
			}
			events = append(events, event)
		}
	}
	return events
}

func newObservers(t *testing.T, admin *harness.Client) (observers []observer) {
	for p, permission := range permissionRows {
		for s, scope := range scopeRows {
			grant := harness.Allow(append([]string{"subscriptions:manage"}, permission.permissions...)...)
			client := admin.NewPrincipal(t, fmt.Sprintf("p%d-%d", p, s), grant.In(scope.namespace).Under(scope.prefix))
			for _, filter := range filterRows {
				receiver := harness.NewReceiver(t, harness.Accept)
				observers = append(observers, observer{
					name:   fmt.Sprintf("%v namespace=%s prefix=%s %s", permission.permissions, scope.namespace, scope.prefix, filter.feed),
					client: client, workflows: permission.workflows, namespaces: scope.namespaces, filter: filter,

					global:       client.Stream(t, globalStream+"?"+filter.stream),
					execution:    client.Stream(t, harness.ExecutionPath("run")),
					subscription: client.Subscribe(t, receiver.URL, filter.subscription),
					receiver:     receiver,
				})
			}
		}
	}
	return observers
}

func (o observer) wantExactly(t *testing.T, events []harness.Event) {
	visible, selected := o.visible(events), o.selected(events)

	harness.WantEvents(t, "the feed", o.client.Feed(t, o.filter.feed), selected...)
	harness.WantEvents(t, "the subscription's feed", o.client.Feed(t, "subscription="+o.subscription.ID), selected...)
	harness.WantEvents(t, "the webhooks", o.receiver.Events(t, len(selected)), selected...)
	o.global.Want(t, selected...)
	o.client.Stream(t, globalStream+"?lastEventId="+o.global.Open.ID+"&"+o.filter.stream).Want(t, selected...)

	// An execution and a single event take no filter.
	harness.WantEvents(t, "readback", o.client.Readback(t, "run"), visible...)
	o.execution.Want(t, visible...)
	if o.filter.feed == "" {
		o.client.Stream(t, harness.ExecutionPath("run")).Want(t, visible...)
		found := slices.DeleteFunc(slices.Clone(events), func(e harness.Event) bool {
			return o.client.Get(t, "/v1/events/"+e.ID).Status == 404
		})
		harness.WantEvents(t, "what can be read by id", found, visible...)
	}
}

func (o observer) visible(events []harness.Event) []harness.Event {
	return keep(events, anyType, o.workflows, o.namespaces)
}

func (o observer) selected(events []harness.Event) []harness.Event {
	return keep(o.visible(events), o.filter.types, o.filter.workflows, o.filter.namespaces)
}

func keep(events []harness.Event, types, workflows, namespaces []string) []harness.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e harness.Event) bool {
		return !slices.Contains(types, e.Type) || !slices.Contains(workflows, e.Workflow) || !slices.Contains(namespaces, e.Namespace)
	})
}
