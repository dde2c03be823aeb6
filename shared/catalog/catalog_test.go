package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

const orderSchema = `{"type":"object","required":["id","amount"],"properties":{"id":{"type":"string"},"amount":{"type":"number","minimum":0}}}`

var order = event.Draft{Meta: event.Meta{Type: "order.paid"}, Data: []byte(`{"id":"ord_81","amount":19.90}`)}

func TestAPublishReadsOneItemOfTheCatalogAndSeesAnotherProcesssChange(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		other := f.Catalog
		f.Restart(0)
		servicetest.Must(other.Put(t.Context(), f.Admin, order.Type, catalog.Definition{Schema: []byte(orderSchema)}, etag.Always))(t)
		servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "", order))(t)

		var read []string
		f.Tables.Hidden = func(key port.Key) bool {
			if strings.HasPrefix(key.Partition, "event-types") {
				read = append(read, key.Partition)
			}
			return false
		}
		servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "", order, order))(t)
		if want := []string{"event-types-digest/default"}; !slices.Equal(read, want) {
			t.Errorf("a publish read %q, want %q", read, want)
		}

		servicetest.Must(other.Put(t.Context(), f.Admin, order.Type, catalog.Definition{Status: catalog.Retired}, etag.Always))(t)
		if _, err := f.Events.Publish(t.Context(), f.Admin, "", order); !problem.Is(err, problem.CodeInvalid) {
			t.Errorf("once retired: got %v", err)
		}
	})
}

func TestARetryFinishesABatchWhoseTypeWasRetiredHalfway(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		large := event.Draft{Meta: order.Meta, Data: []byte(`"` + strings.Repeat("x", 200<<10) + `"`)}
		writes := 0
		f.Tables.OnWrite = func(apply func() error) error {
			writes++
			if writes == 2 {
				return port.ErrFull
			}
			return apply()
		}
		if _, err := f.Events.Publish(t.Context(), f.Admin, "key", large, large); !problem.Is(err, problem.CodeUnavailable) {
			t.Fatalf("the first try: got %v", err)
		}
		servicetest.Must(f.Catalog.Put(t.Context(), f.Admin, order.Type, catalog.Definition{Status: catalog.Retired}, etag.Always))(t)

		servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "key", large, large))(t)
		if end := servicetest.Must(f.Log.End(t.Context(), access.DefaultOrg))(t); end.Position != 2 {
			t.Errorf("the log has %d commits, want 2", end.Position)
		}
	})
}

func TestACatalogIsLimitedInBytes(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		put := func(name string) error {
			_, err := f.Catalog.Put(t.Context(), f.Admin, name, catalog.Definition{Schema: []byte(`{"title":"` + strings.Repeat("x", 124_000) + `"}`)}, etag.Always)
			return err
		}
		for i := range 32 {
			servicetest.Check(t, put(fmt.Sprint("type-", i)))
		}
		if err := put("another"); !problem.Is(err, problem.CodeConflict) {
			t.Fatalf("past the limit: got %v", err)
		}
		servicetest.Must(f.Catalog.Put(t.Context(), f.Admin, "type-0", catalog.Definition{}, etag.Always))(t)
		servicetest.Check(t, put("another"))
	})
}

// BenchmarkCheck shows what the catalog adds to a publish, beside a whole publish to a store in memory.
func BenchmarkCheck(b *testing.B) {
	f := servicetest.New(b, service.Config{})
	store := catalog.NewStore(f.Tables, f.Clock, roster.NewCache(1<<20, f.Clock), f.Budget.Schemas, f.Directory)
	check := func(b *testing.B) {
		for b.Loop() {
			rules, err := store.Rules(b.Context(), &access.Caller{Org: access.DefaultOrg})
			if err != nil || rules.Check(b.Context(), &order) != nil {
				b.Fatal("the event was refused")
			}
		}
	}
	b.Run("whole publish", func(b *testing.B) {
		for b.Loop() {
			servicetest.Must(f.Events.Publish(b.Context(), f.Admin, "", order))(b)
		}
	})
	b.Run("no catalog", check)
	servicetest.Must(f.Catalog.Put(b.Context(), f.Admin, order.Type, catalog.Definition{Schema: []byte(orderSchema)}, etag.Always))(b)
	b.Run("with a schema", check)
}
