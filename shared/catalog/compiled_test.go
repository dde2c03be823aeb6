package catalog_test

import (
	"fmt"
	"testing"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// These few bytes come to 10,000 instructions of 40 bytes each.
var large = catalog.Definition{Schema: []byte(`{"pattern":"a{1000}b{1000}c{1000}d{1000}e{1000}f{1000}g{1000}h{1000}i{1000}j{1000}"}`)}

func TestCompiledSchemasCountAgainstTheBudget(t *testing.T) {
	limits := budget.Default()
	limits.RosterBytes = 2 << 20
	f := servicetest.New(t, service.Config{Budget: limits})
	for i := range 10 {
		servicetest.Must(f.Catalog.Put(t.Context(), f.Admin, fmt.Sprint("t", i), large, etag.Always))(t)
		f.Publish(fmt.Sprintf(`{"type":"t%d","data":{}}`, i))
	}
	if got := f.Core.Rosters.Bytes(); got < limits.RosterBytes/2 || got > limits.RosterBytes {
		t.Errorf("the cache counts %d bytes, want most of its %d", got, limits.RosterBytes)
	}
}

func TestCompilingAtWillWaitsForItsTurn(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		limits := budget.Default()
		limits.RosterBytes = 2 << 20
		f := servicetest.New(t, service.Config{Budget: limits})
		put := func(name string, definition catalog.Definition) error {
			_, err := f.Catalog.Put(t.Context(), f.Admin, name, definition, etag.Always)
			return err
		}
		var drafts []event.Draft
		for i := range 10 {
			drafts = append(drafts, event.Draft{Meta: event.Meta{Type: fmt.Sprint("t", i)}, Data: []byte("{}")})
			servicetest.Check(t, put(drafts[i].Type, large))
		}

		pool, neighbour := limits.Schemas, budget.Holder{Org: "neighbour"}
		pool.TryAcquire(neighbour, pool.Size())
		servicetest.Check(t, put("plain", catalog.Definition{}))
		if err := put("another", large); !problem.Is(err, problem.CodeUnavailable) {
			t.Errorf("saving a schema got %v, want to be refused a turn", err)
		}
		servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "", drafts[:2]...))(t)
		if _, err := f.Events.Publish(t.Context(), f.Admin, "", drafts...); !problem.Is(err, problem.CodeUnavailable) {
			t.Errorf("using more schemas than fit got %v, want to be refused a turn", err)
		}

		pool.Release(neighbour, pool.Size())
		servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "", drafts...))(t)
		if pool.Held() != 0 {
			t.Errorf("%d places were kept", pool.Held())
		}
	})
}
