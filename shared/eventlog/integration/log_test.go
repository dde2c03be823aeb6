package integration_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

const (
	org = access.DefaultOrg
	day = 24 * time.Hour
)

var errLost = errors.New("the answer was lost")

func everything(*event.Meta) bool { return true }

func ids(events ...event.Event) []string {
	list := []string{}
	for _, e := range events {
		list = append(list, e.ID)
	}
	return list
}

// feed reads on from token, or from the oldest event if that is empty.
func feed(t *testing.T, f *servicetest.Fixture, token string, limit int) (page eventlog.Page, err error) {
	var from eventlog.Cursor
	if token == "" {
		from, err = f.Log.Seek(t.Context(), org, time.Time{})
	} else {
		from, err = f.Log.Resume(t.Context(), org, token)
	}
	if err != nil {
		return page, err
	}
	return f.Log.Read(t.Context(), org, from, eventlog.Match{}, limit)
}

func wantFeed(t *testing.T, f *servicetest.Fixture, token string, want ...event.Event) {
	t.Helper()
	page := servicetest.Must(feed(t, f, token, 1000))(t)
	if diff := cmp.Diff(ids(want...), ids(page.Events...)); diff != "" {
		t.Fatalf("the feed (-want +got):\n%s", diff)
	}
}

func TestAReaderNeverSkipsAHole(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for position := 1; position <= 3; position++ {
			f := servicetest.New(t, service.Config{})
			var events []event.Event
			for range 3 {
				events = append(events, f.Publish(`{"type":"a","executionId":"x"}`))
			}
			f.Restart(0)
			f.Tables.Hidden = func(key port.Key) bool {
				return key.Partition == fmt.Sprint(org, "/", position) || key.Sort == fmt.Sprintf("%010x", position)
			}
			if _, err := feed(t, f, "", 10); !problem.Is(err, problem.CodeUnavailable) {
				t.Errorf("the feed, with a hole at %d: got %v, want unavailable", position, err)
			}
			_, _, err := f.Log.History(t.Context(), org, eventlog.HistoryQuery{ExecutionID: "x", Match: everything})
			if !problem.Is(err, problem.CodeUnavailable) {
				t.Errorf("the history, with a hole at %d: got %v, want unavailable", position, err)
			}
			f.Tables.Hidden = nil
			wantFeed(t, f, "", events...)
		}
	})
}

func TestAWriteWhoseAnswerIsLostIsRecordedOnce(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for _, applied := range []bool{true, false} {
			f := servicetest.New(t, service.Config{})
			f.Tables.OnWrite = func(apply func() error) error {
				if f.Tables.OnWrite = nil; applied {
					servicetest.Check(t, apply())
				}
				return errLost
			}
			wantFeed(t, f, "", f.Publish(`{"type":"a"}`))
		}
	})
}

func TestARetryFinishesABatchThatDiedHalfway(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		drafts := make([]event.Draft, 4)
		for i := range drafts {
			drafts[i] = event.Draft{Meta: event.Meta{Type: "a"}, Data: []byte(`"` + strings.Repeat("x", 200<<10) + `"`)}
		}
		writes := 0
		f.Tables.OnWrite = func(apply func() error) error {
			if writes++; writes > 2 {
				return port.ErrFull
			}
			return apply()
		}
		if _, err := f.Events.Publish(t.Context(), f.Admin, "key", drafts...); !problem.Is(err, problem.CodeUnavailable) {
			t.Fatalf("got %v, want unavailable", err)
		}
		f.Tables.OnWrite = nil
		wantFeed(t, f, "", servicetest.Must(f.Events.Publish(t.Context(), f.Admin, "key", drafts...))(t)...)
	})
}

func TestAKeyGivesTheFirstAnswerForSevenDaysWhateverTheRetention(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{Retention: day})
		const body = `{"type":"a","executionId":"x","idempotencyKey":"k"}`
		first := f.Publish(body)
		f.Clock.Advance(7*day - time.Minute)
		servicetest.Check(t, f.Store.Expire(t.Context()))
		if again := f.Publish(body); string(again.JSON) != string(first.JSON) {
			t.Errorf("within the week: got %s, want %s", again.JSON, first.JSON)
		}
		f.Clock.Advance(2 * time.Minute)
		wantFeed(t, f, "", f.Publish(body))
	})
}

func TestExpiryIsDecidedByTime(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for _, deleted := range []bool{false, true} {
			f := servicetest.New(t, service.Config{})
			old := f.Publish(`{"type":"old"}`)
			second := f.Publish(`{"type":"old"}`)
			f.Clock.Advance(30*day - time.Second)
			pageTwo := servicetest.Must(feed(t, f, "", 1))(t).Next.Token(org)
			caughtUp := servicetest.Must(feed(t, f, "", 10))(t).Next.Token(org)
			f.Clock.Advance(time.Hour)
			wantFeed(t, f, pageTwo, second)

			f.Clock.Advance(2 * day)
			if deleted {
				servicetest.Check(t, f.Store.Expire(t.Context()))
			}
			fresh := f.Publish(`{"type":"fresh"}`)
			for _, retention := range []time.Duration{30 * day, 90 * day} {
				f.Restart(retention)
				wantFeed(t, f, "", fresh)
				wantFeed(t, f, caughtUp, fresh)
				for _, token := range []string{old.ID, pageTwo} {
					if _, err := feed(t, f, token, 10); !errors.Is(err, eventlog.ErrCursorExpired) {
						t.Errorf("deleted %t, retention %s: got %v, want the cursor expired", deleted, retention, err)
					}
				}
			}
		}
	})
}

func TestSeekFindsEachRecordedTime(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		start := time.Now()
		var events []event.Event
		for range 21 {
			events = append(events, f.Publish(`{"type":"a"}`))
			time.Sleep(time.Minute)
		}
		for i := range len(events) + 1 {
			from := servicetest.Must(f.Log.Seek(t.Context(), org, start.Add(time.Duration(i)*time.Minute)))(t)
			wantFeed(t, f, from.Token(org), events[i:]...)
		}
	})
}

func TestRecordedTimeNeverGoesBackwards(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		first, _ := eventlog.ParseID(org, f.Publish(`{"type":"a"}`).ID)
		f.Clock.Advance(-time.Hour)
		if second, _ := eventlog.ParseID(org, f.Publish(`{"type":"a"}`).ID); second.Time.Before(first.Time) {
			t.Errorf("recorded at %s, after an event recorded at %s", second.Time, first.Time)
		}
	})
}

func TestACursorOfAnotherLogWithTheSameNameIsInvalid(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		restored, lost := servicetest.New(t, service.Config{}), servicetest.New(t, service.Config{})
		restored.Publish(`{"type":"a"}`)
		for _, e := range []event.Event{lost.Publish(`{"type":"a"}`), lost.Publish(`{"type":"a"}`)} {
			if _, err := feed(t, restored, e.ID, 10); !errors.Is(err, eventlog.ErrCursorInvalid) {
				t.Errorf("got %v, want the cursor invalid", err)
			}
		}
	})
}

func TestALongScanEndsInAnEmptyPageThatMovesOn(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		for range 5 {
			f.Publish(`{"type":"a"}`)
		}
		slowAndNarrow := func(*event.Meta) bool {
			time.Sleep(4 * time.Second)
			return false
		}
		page := servicetest.Must(f.Log.Read(t.Context(), org, f.Log.Beginning(), eventlog.Match{Meta: slowAndNarrow}, 10))(t)
		if len(page.Events) != 0 || !page.More || page.Next.Position != 3 {
			t.Errorf("got %d events, more %t, at position %d; want none, and more after position 3", len(page.Events), page.More, page.Next.Position)
		}
	})
}

func TestAnEventsOwnKeyIsPartOfTheBody(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		publish := func(own string) error {
			_, err := f.Events.Publish(t.Context(), f.Admin, "header", event.Draft{Meta: event.Meta{Type: "a"}, Data: []byte("1"), IdempotencyKey: own})
			return err
		}
		servicetest.Check(t, publish("first"))
		if err := publish("second"); !problem.Is(err, problem.CodeConflict) {
			t.Errorf("got %v, want a conflict", err)
		}
	})
}
