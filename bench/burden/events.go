package burden

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/e2e/harness"
)

// noise is the type of the events that burdens publish.
const noise = "noise"

// batchOf returns the body of a batch, given its events' data.
func batchOf(eventType string, count int, data func(i int) []byte) []byte {
	events := load.Bodies(count, func(i int) []byte { return fmt.Appendf(nil, `{"type":%q,"data":%s}`, eventType, data(i)) })
	return fmt.Appendf(nil, `{"events":[%s]}`, bytes.Join(events, []byte(",")))
}

// randomText makes data of about that many bytes, which hardly compress.
func randomText(size int) func(int) []byte {
	return func(int) []byte {
		random := make([]byte, size*3/4)
		_, _ = rand.Read(random) // it never fails
		return fmt.Appendf(nil, `"%s"`, base64.StdEncoding.EncodeToString(random))
	}
}

// idsIn finds the ids of the events in an answer, but for the service's own. Decoding it would take the server's cores.
func idsIn(answer []byte) (ids []string) {
	for {
		_, rest, found := bytes.Cut(answer, []byte(`"id":"evt_`))
		if !found {
			return ids
		}
		id, rest, _ := bytes.Cut(rest, []byte(`"`))
		if !bytes.HasPrefix(rest, []byte(`,"type":"eventail.`)) {
			ids = append(ids, "evt_"+string(id))
		}
		answer = rest
	}
}

// checkFeed fails unless the feed is the acknowledged events, each once and in order.
func (c *Customer) checkFeed(ctx context.Context) error {
	var found []string
	var page struct {
		NextCursor string `json:"next_cursor"`
		HasMore    bool   `json:"has_more"`
	}
	for more := true; more; more = page.HasMore {
		err := c.read(ctx, request{method: http.MethodGet, path: "/v1/events?limit=1000&cursor=" + page.NextCursor}, func(answer []byte) error {
			found = append(found, idsIn(answer)...)
			return harness.Decode(answer, &page)
		})
		if err != nil {
			return err
		}
	}
	if !slices.Equal(found, c.ids()) {
		return fmt.Errorf("a feed's %d events are not the %d that were acknowledged", len(found), len(c.ids()))
	}
	return nil
}

// ids returns those of the acknowledged events, in recorded order.
func (c *Customer) ids() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.acknowledged))
}
