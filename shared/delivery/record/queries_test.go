package record_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func TestDeliveriesPageNewestFirstAcrossShards(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("a")
		var want, got []string
		for i := range 50 {
			want = append([]string{r.Publish(fmt.Sprintf(`{"type":"a","data":%d}`, i)).ID}, want...)
		}
		r.Work()
		for query := (record.Query{Limit: 7}); ; {
			records, next, err := r.Deliveries.List(t.Context(), r.Admin, sub, query)
			servicetest.Check(t, err)
			for _, record := range records {
				got = append(got, record.EventID)
			}
			if query.After = next; next == "" {
				break
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
