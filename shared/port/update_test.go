package port_test

import (
	"errors"
	"testing"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

type counter struct {
	port.Stored `json:"-"`
	Count       int `json:"count"`
}

func TestUpdateStartsOverFromWhatAnotherWriterStored(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		key := port.Key{Table: port.State, Partition: "counter", Sort: port.Only}
		increment := func(c *counter, changed bool) (calls int, err error) {
			err = port.Update(t.Context(), f.Tables, f.Clock, c, func() (bool, error) {
				calls++
				c.Count++
				return changed, nil
			})
			return calls, err
		}
		first, second := counter{Stored: port.Stored{Key: key}}, counter{Stored: port.Stored{Key: key}}
		for _, step := range []struct {
			name      string
			counter   *counter
			changed   bool
			wantCalls int
			want      string
		}{
			{"an absent record", &first, true, 1, `{"count":1}`},
			{"a record as it was last written", &first, true, 1, `{"count":2}`},
			{"a stale record", &second, true, 2, `{"count":3}`},
			{"an unread record", &counter{Stored: port.Stored{Key: key, Unread: true}}, true, 1, `{"count":4}`},
			{"no change", &first, false, 1, `{"count":4}`},
		} {
			calls := servicetest.Must(increment(step.counter, step.changed))(t)
			if stored := servicetest.Must(f.Tables.Get(t.Context(), key))(t).Value; calls != step.wantCalls || string(stored) != step.want {
				t.Errorf("%s: stored %s after %d calls, want %s after %d", step.name, stored, calls, step.want, step.wantCalls)
			}
		}

		f.Tables.OnWrite = func(func() error) error { return port.ErrConditionFailed }
		if _, err := increment(&first, true); !errors.Is(err, port.ErrBusy) {
			t.Errorf("after endless conflicts it returned %v", err)
		}
	})
}
