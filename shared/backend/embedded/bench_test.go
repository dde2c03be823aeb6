package embedded

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// BenchmarkEvent does the storage work of a 1 KB event, from its publication by
// one of 16 publishers to the record of its delivery, on the real disk.
func BenchmarkEvent(b *testing.B) {
	f := openAt(b, b.TempDir(), Options{})
	ctx, finish := context.WithCancel(b.Context())
	defer finish()
	check := func(err error) {
		if err != nil && ctx.Err() == nil {
			b.Error(err)
			finish()
		}
	}
	settings, expires := key(port.Access, "settings"), time.Now().Add(time.Hour)
	must(b, f.Write(ctx, port.Put(settings, make([]byte, 200))))
	lookUp := func() {
		for range 3 {
			_, err := f.Get(ctx, settings)
			check(err)
		}
	}
	var published, delivered atomic.Int64
	publish := func() {
		for published.Add(1) <= int64(b.N) {
			lookUp()
			id, event := rand.Text(), make([]byte, 1024)
			_, err := rand.Read(event)
			check(errors.Join(err, f.Write(ctx,
				port.Put(key(port.Log, id), event).Until(expires),
				port.Put(key(port.State, id), nil).If(port.Absent).Until(expires))))
		}
	}
	dispatch := func(ctx context.Context, items []port.Item) error {
		messages := make([]port.Message, len(items))
		for i, item := range items {
			messages[i] = port.Message{Body: item.Partition, Group: "subscription"}
		}
		return f.Send(ctx, port.FirstAttempts, messages...)
	}
	deliver := func() {
		for ctx.Err() == nil {
			messages, err := f.Receive(ctx, port.FirstAttempts, port.MaxReceiveWait)
			check(err)
			var attempts sync.WaitGroup
			for _, message := range messages {
				attempts.Go(func() {
					lookUp()
					check(f.Write(ctx, port.Put(key(port.Deliveries, message.Body), make([]byte, 200)).If(port.Absent).Until(expires)))
				})
			}
			attempts.Wait()
			check(f.Ack(ctx, port.FirstAttempts, messages...))
			if delivered.Add(int64(len(messages))) == int64(b.N) {
				finish()
			}
		}
	}

	b.ResetTimer()
	var workers sync.WaitGroup
	workers.Go(func() { check(f.Changes().Follow(ctx, dispatch)) })
	for range 16 {
		workers.Go(publish)
		workers.Go(deliver)
	}
	workers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkScrub erases one event in each round from a store of about 1 GB, which one organization
// has filled, while a publisher goes on. Run it with -benchtime 5x.
func BenchmarkScrub(b *testing.B) {
	const events, perWrite = 700_000, 25
	f := openAt(b, b.TempDir(), Options{})
	keysOf := func(n int) []port.Key {
		scattered := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n)))[:24]
		return []port.Key{
			key(port.Log, fmt.Sprint("acme/", n)), key(port.State, "execution/acme/"+scattered), key(port.Deliveries, "delivery/acme/"+scattered),
		}
	}
	publish := func(from, count int) error {
		var writes []port.Write
		for n := from; n < from+count; n++ {
			for i, key := range keysOf(n) {
				value := make([]byte, []int{1024, 200, 200}[i])
				_, _ = rand.Read(value) // It never fails.
				writes = append(writes, port.Put(key, value))
			}
		}
		return f.Write(b.Context(), writes...)
	}
	for n := 0; n < events; n += perWrite {
		must(b, publish(n, perWrite))
	}
	for f.db.pebble.Metrics().Compact.NumInProgress > 0 {
		time.Sleep(100 * time.Millisecond)
	}

	var slowest time.Duration
	var finished atomic.Bool
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for n := events; !finished.Load(); n++ {
			start := time.Now()
			if err := publish(n, 1); err != nil {
				b.Error(err)
			}
			slowest = max(slowest, time.Since(start))
			time.Sleep(10 * time.Millisecond)
		}
	})
	before := f.db.pebble.Metrics().Total().TableBytesCompacted
	for round := 1; b.Loop(); round++ {
		for _, key := range keysOf(round * 123_457 % events) {
			must(b, f.Write(b.Context(), port.Put(key, nil)))
		}
		must(b, f.Scrub(b.Context(), port.Prefix{Table: port.Log, Partition: "acme/"},
			port.Prefix{Table: port.State, Partition: "execution/acme/"}, port.Prefix{Table: port.Deliveries, Partition: "delivery/acme/"}))
	}
	finished.Store(true)
	publisher.Wait()
	total := f.db.pebble.Metrics().Total()
	b.ReportMetric(float64(total.TablesSize)/1e6, "MB-stored")
	b.ReportMetric(float64(total.TableBytesCompacted-before)/1e6/float64(b.N), "MB-rewritten/op")
	b.ReportMetric(float64(slowest.Milliseconds()), "ms-slowest-publish")
}
