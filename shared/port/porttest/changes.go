package porttest

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// Changes tests the change stream of tables, which nothing else may be following.
func Changes(t *testing.T, tables port.Tables, changes port.Changes) {
	s := changeSuite{tableSuite{tables}, changes}
	t.Run("PassesEachPut", s.passesEachPut)
	t.Run("PassesNothingElse", s.passesNothingElse)
	t.Run("LeavesOutARewrite", s.leavesOutARewrite)
	t.Run("PassesAPutThatWasRewritten", s.passesAPutThatWasRewritten)
	t.Run("RepeatsAFailedBatch", s.repeatsAFailedBatch)
	t.Run("Resumes", s.resumes)
}

type changeSuite struct {
	tableSuite
	port.Changes
}

// A follower runs Follow, and keeps what it was passed.
type follower struct {
	stop    func()
	arrived chan struct{}

	mu   sync.Mutex
	seen map[port.Key][]port.Item
}

// follow starts a follower whose handler fails each batch that holds a refused key.
func (s changeSuite) follow(t *testing.T, refuse func(port.Key) bool) *follower {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	f := &follower{arrived: make(chan struct{}, 1), seen: map[port.Key][]port.Item{}}
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Follow returned %v, want nil", err)
		}
	})
	t.Cleanup(f.stop)
	go func() {
		done <- s.Follow(ctx, func(_ context.Context, items []port.Item) (err error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, item := range items {
				f.seen[item.Key] = append(f.seen[item.Key], item)
				if refuse != nil && refuse(item.Key) {
					err = errors.New("refused by the test")
				}
			}
			select {
			case f.arrived <- struct{}{}:
			default:
			}
			return err
		})
	}()
	return f
}

func (f *follower) passed(key port.Key) []port.Item {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen[key]
}

// await waits until the put's item has been passed that many times.
func (f *follower) await(t *testing.T, put port.Write, times int) {
	t.Helper()
	wantItem(t, f.awaitKey(t, put.Key, times), put.Item)
}

// awaitKey waits until an item has been passed that many times, and returns it as it then was.
func (f *follower) awaitKey(t *testing.T, key port.Key, times int) port.Item {
	t.Helper()
	timeout := time.After(patience)
	for len(f.passed(key)) < times {
		select {
		case <-f.arrived:
		case <-timeout:
			t.Fatalf("%q was passed %d times, want %d", key, len(f.passed(key)), times)
		}
	}
	return f.passed(key)[times-1]
}

func (s changeSuite) commit(t *testing.T) port.Write {
	t.Helper()
	put := port.Put(newKey(port.Log), []byte("commit"))
	s.write(t, put)
	return put
}

func (s changeSuite) passesEachPut(t *testing.T) {
	before := s.commit(t)
	f := s.follow(t, nil)
	f.await(t, before, 1)

	puts := []port.Write{largest(newKey(port.Log))}
	for i := range 40 {
		put := port.Put(newKey(port.Log), []byte(strconv.Itoa(i)))
		puts = append(puts, put.Until(time.Date(2200, 1, 1, 0, 0, i, 0, time.UTC)))
	}
	s.write(t, puts...)
	for _, put := range puts {
		f.await(t, put, 1)
	}
}

func (s changeSuite) passesNothingElse(t *testing.T) {
	f := s.follow(t, nil)
	deleted := s.commit(t)
	f.await(t, deleted, 1)
	elsewhere, failed := port.Put(newKey(port.State), nil), port.Put(newKey(port.Log), nil).If(port.NewVersion())
	s.write(t, elsewhere, port.Delete(deleted.Key))
	wantError(t, "write", s.Write(t.Context(), failed), port.ErrConditionFailed)

	f.await(t, s.commit(t), 1)
	if len(f.passed(elsewhere.Key))+len(f.passed(failed.Key)) > 0 {
		t.Error("an item that was never put into the log was passed")
	}
	for _, item := range f.passed(deleted.Key) {
		wantItem(t, item, deleted.Item)
	}
}

func (s changeSuite) leavesOutARewrite(t *testing.T) {
	f := s.follow(t, nil)
	put := port.Put(newKey(port.Log), []byte("commit")).Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	s.write(t, put)
	f.await(t, put, 1)

	alone := port.Rewrite(put.Item, []byte("rewritten"))
	s.write(t, alone)
	inTransaction, beside := port.Rewrite(alone.Item, []byte("rewritten again")), port.Put(newKey(port.Log), nil)
	s.write(t, inTransaction, beside)
	f.await(t, beside, 1)
	stored, err := s.Get(t.Context(), put.Key)
	must(t, err)
	wantItem(t, stored, port.Item{Key: put.Key, Version: inTransaction.Version, Value: inTransaction.Value, Expires: put.Expires})

	// Both backends pass one item's changes in order, so a rewrite would come before this.
	replaced := port.Put(put.Key, []byte("replaced"))
	s.write(t, replaced)
	f.await(t, replaced, 2)
}

func (s changeSuite) passesAPutThatWasRewritten(t *testing.T) {
	put := s.commit(t)
	rewrite := port.Rewrite(put.Item, []byte("rewritten"))
	s.write(t, rewrite)

	if passed := s.follow(t, nil).awaitKey(t, put.Key, 1); passed.Version == put.Version {
		wantItem(t, passed, put.Item)
	} else {
		wantItem(t, passed, rewrite.Item)
	}
}

func (s changeSuite) repeatsAFailedBatch(t *testing.T) {
	put := s.commit(t)
	var tries atomic.Int32
	f := s.follow(t, func(key port.Key) bool { return key == put.Key && tries.Add(1) == 1 })
	f.await(t, put, 2)
	f.await(t, s.commit(t), 1)
}

func (s changeSuite) resumes(t *testing.T) {
	unhandled := s.commit(t)
	first := s.follow(t, func(key port.Key) bool { return key == unhandled.Key })
	first.await(t, unhandled, 1)
	first.stop()

	between := s.commit(t)
	second := s.follow(t, nil)
	second.await(t, unhandled, 1)
	second.await(t, between, 1)
}
