package service_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func TestAnIdleOrganizationLeavesTheCaches(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		const dataBytes = 100_000
		f := servicetest.New(t, service.Config{})
		published := f.Publish(fmt.Sprintf(`{"type":"a","data":%q}`, strings.Repeat("x", dataBytes)))
		if freed := f.TrimCaches(); freed != 0 {
			t.Errorf("%d bytes were freed of an organization that is in use", freed)
		}
		f.Clock.Advance(2 * time.Minute)
		if freed := f.TrimCaches(); freed < dataBytes || f.Core.Rosters.Bytes() != 0 {
			t.Errorf("%d bytes were freed, and %d of rosters kept; want the commit and all rosters freed", freed, f.Core.Rosters.Bytes())
		}
		if read := servicetest.Must(f.Events.Get(t.Context(), f.Admin, published.ID))(t); !bytes.Equal(read.JSON, published.JSON) {
			t.Error("the event is not as it was")
		}
	})
}
