package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func takeAll(p *Pool, holder Holder) (taken int) {
	for p.TryAcquire(holder, 1) {
		taken++
	}
	return taken
}

func TestAGreedyHolderLeavesRoomForOthers(t *testing.T) {
	p := NewPool(64, 0.5)
	for _, step := range []struct {
		holder Holder
		want   int
	}{
		{Holder{"noisy", "a"}, 16},
		{Holder{"noisy", "b"}, 8},
		{Holder{"quiet", "a"}, 10},
	} {
		if got := takeAll(p, step.holder); got != step.want {
			t.Errorf("%v took %d, want %d", step.holder, got, step.want)
		}
	}
}

func TestManyMembersDoNotEnlargeAnOrganizationsShare(t *testing.T) {
	p := NewPool(64, 0.5)
	for i := range 100 {
		takeAll(p, Holder{"noisy", fmt.Sprint(i)})
	}
	if p.Held() != 32 {
		t.Errorf("the organization holds %d of 64, want half", p.Held())
	}
}

func TestALargeRequestIsMetWhenItsHolderHasNothingElse(t *testing.T) {
	p := NewPool(10, 0.5)
	a, b := Holder{Org: "a"}, Holder{Org: "b"}
	if !p.TryAcquire(a, 9) || p.TryAcquire(b, 11) {
		t.Fatal("want 9 of 10 granted, and then 11 refused")
	}
	p.Release(a, 9)
	if !p.TryAcquire(b, 11) {
		t.Error("an empty pool refused more than its size")
	}
}

func TestAnOverdraftIsOneRequestAtMost(t *testing.T) {
	p := NewPoolWithOverdraft(64, 0.5)
	for i := range 100 {
		p.TryAcquire(Holder{"noisy", fmt.Sprint(i)}, 10)
	}
	if p.Held() != 40 {
		t.Errorf("the organization holds %d, want its 32 rounded up to 40", p.Held())
	}
	for i := range 100 {
		p.TryAcquire(Holder{Org: fmt.Sprint(i)}, 10)
	}
	if p.Held() != 70 {
		t.Errorf("all hold %d, want the pool's 64 rounded up to 70", p.Held())
	}
}

func TestWaitersAreServedRoundRobin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(1, 0.5)
		first := Holder{Org: "first"}
		p.TryAcquire(first, 1)
		var order []Holder
		var waiters sync.WaitGroup
		for _, holder := range []Holder{{"x", "a"}, {"x", "a"}, {"x", "a"}, {"x", "b"}, {"y", "a"}, {"y", "a"}} {
			waiters.Go(func() {
				if p.Acquire(t.Context(), holder, 1) == nil {
					order = append(order, holder)
					p.Release(holder, 1)
				}
			})
			synctest.Wait()
		}
		p.Release(first, 1)
		waiters.Wait()
		if want := []Holder{{"x", "a"}, {"y", "a"}, {"x", "b"}, {"y", "a"}, {"x", "a"}, {"x", "a"}}; !slices.Equal(order, want) {
			t.Errorf("served %v, want %v", order, want)
		}
	})
}

func TestAWaiterThatGivesUpLetsTheNextOneIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(100, 0.5)
		holder := Holder{Org: "a"}
		p.TryAcquire(holder, 10)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		large := make(chan error)
		go func() { large <- p.Acquire(impatient, holder, 50) }()
		synctest.Wait()
		if p.TryAcquire(holder, 1) {
			t.Error("a small request overtook its member's large one")
		}
		if err := p.Acquire(t.Context(), holder, 1); err != nil {
			t.Error(err)
		}
		if err := <-large; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the large request got %v", err)
		}
	})
}

func TestAPoolIsNeverOverdrawnAndEndsEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(40, 0.75)
		var holders sync.WaitGroup
		for seed := range uint64(300) {
			holders.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				holder, n := Holder{fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(5))}, 1+random.Int64N(8)
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(40))*time.Second)
				defer cancel()
				if p.Acquire(ctx, holder, n) != nil {
					return
				}
				if held := p.Held(); held > 40 {
					t.Errorf("%d of 40 are held", held)
				}
				time.Sleep(time.Second)
				p.Release(holder, n)
			})
		}
		holders.Wait()
		if p.Held() != 0 || len(p.root.children) != 0 || p.root.waiting.Len() != 0 {
			t.Errorf("left: %d held, %d accounts, %d waiting", p.Held(), len(p.root.children), p.root.waiting.Len())
		}
	})
}

func TestAShortageRationsWhoeverHoldsMuchAndNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, shortage := New(DefaultMemory, 4096), Shortage(0)
		b.RationBy(func() Shortage { return 0 }, func() Shortage { return shortage })
		b.Workers.size = 320
		noisy, quiet := Holder{"noisy", "a"}, Holder{"quiet", "a"}
		b.Workers.TryAcquire(noisy, 100)
		shortage = WorstShortage
		if more, quiet := takeAll(b.Workers, Holder{"noisy", "b"}), takeAll(b.Workers, quiet); more != 0 || quiet != 10 {
			t.Errorf("the noisy one took %d more and the quiet one %d, want none and a thirty-second", more, quiet)
		}
		if got := takeAll(b.Requests, noisy); got < 1000 {
			t.Errorf("a busy processor left it %d requests", got)
		}
		time.AfterFunc(time.Second, func() { b.Workers.Release(noisy, 95) })
		started := time.Now()
		if err := b.Workers.Acquire(t.Context(), noisy, 5); err != nil || time.Since(started) != time.Second {
			t.Errorf("it got the rest of its ration after %s (%v)", time.Since(started), err)
		}
		shortage = 2
		if got := 10 + takeAll(b.Workers, noisy); got != 80 {
			t.Errorf("in a lesser shortage it holds %d, want a quarter", got)
		}
	})
}
