package catalog_test

import (
	"fmt"
	"testing"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/catalog"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func TestCompiledSchemasCountAgainstTheBudget(t *testing.T) {
	limits := budget.Default()
	limits.RosterBytes = 2 << 20
	f := servicetest.New(t, service.Config{Budget: limits})
	// These few bytes come to 10,000 instructions of 40 bytes each.
	definition := catalog.Definition{Schema: []byte(`{"pattern":"a{1000}b{1000}c{1000}d{1000}e{1000}f{1000}g{1000}h{1000}i{1000}j{1000}"}`)}
	for i := range 10 {
		servicetest.Must(f.Catalog.Put(t.Context(), f.Admin, fmt.Sprint("t", i), definition, etag.Always))(t)
		f.Publish(fmt.Sprintf(`{"type":"t%d","data":{}}`, i))
	}
	if got := f.Core.Rosters.Bytes(); got < limits.RosterBytes/2 || got > limits.RosterBytes {
		t.Errorf("the cache counts %d bytes, want most of its %d", got, limits.RosterBytes)
	}
}
