//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	// maxTenantsRatio is how much more anything may cost with ten times the idle tenants.
	maxTenantsRatio = 2
	// One tenant in usedEvery has subscriptions and events.
	usedEvery = 10
	// idleAfter is the four minutes in which the sweep may look at a tenant that had work, and the three for which it may then stay cached.
	idleAfter = 7 * time.Minute
	// firstSweepTime is far longer than the sweep takes with which a server begins.
	firstSweepTime = 3 * time.Second
)

func BenchmarkIdleTenants(b *testing.B) {
	servers := [2]*harness.Server{startWithTenants(b, 10_000), startWithTenants(b, 100_000)}
	time.Sleep(idleAfter)

	t := table.Start("Idle tenants", "Work", "With 10,000", "With 100,000", "Ratio")
	compare := func(name, unit string, figures [2][]float64) {
		few, many := median(figures[0]), median(figures[1])
		row(t, name, unit, few, many)
		if many > maxTenantsRatio*few {
			b.Errorf("%s: it is over %d times as much", name, maxTenantsRatio)
		}
	}

	var minute, used [2][]float64
	for range rounds {
		before := [2]time.Duration{threadsTime(b, servers[0].PID()), threadsTime(b, servers[1].PID())}
		time.Sleep(time.Minute)
		for i, server := range servers {
			minute[i] = append(minute[i], milliseconds(threadsTime(b, server.PID())-before[i]))
			used[i] = append(used[i], residentBytes(b, server.PID())/mebibyte)
		}
	}
	compare("CPU time for a minute, with its sweep", " ms", minute)
	compare("Memory of the server that created them", " MiB", used)

	var start, firstSweep, fresh [2][]float64
	for range 5 {
		for i, server := range servers {
			server.Stop(b, syscall.SIGTERM)
			start[i] = append(start[i], medianTime(1, func(int) { server.Restart(b) }))
			time.Sleep(firstSweepTime)
			firstSweep[i] = append(firstSweep[i], milliseconds(threadsTime(b, server.PID())))
			fresh[i] = append(fresh[i], residentBytes(b, server.PID())/mebibyte)
		}
	}
	compare("A start-up", " ms", start)
	compare("CPU time for a start-up and its sweep", " ms", firstSweep)
	compare("Memory after that", " MiB", fresh)
}

// startWithTenants returns once the tenants have had their webhooks.
func startWithTenants(b *testing.B, tenants int) *harness.Server {
	server := harness.Start(b, harness.Options{})
	platform := server.Client(harness.AdminKey)
	unordered, toUnordered := load.Receive(b, tenants/usedEvery, nil)
	ordered, toOrdered := load.Receive(b, tenants/usedEvery, nil)
	sent := make([]time.Time, tenants/usedEvery)
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range tenants {
		creating.Go(func() error {
			id := fmt.Sprint("tenant-", i)
			err := succeed(b, platform, http.MethodPut, "/v1/organizations/"+id, harness.Object{"name": id})
			if err != nil || i%usedEvery != 0 {
				return err
			}
			sent[i/usedEvery] = time.Now()
			return useTenant(b, platform.WithHeader("Eventail-Organization", id), i/usedEvery, unordered, ordered)
		})
	}
	check(b, creating.Wait())
	toUnordered.Await(b, sent)
	toOrdered.Await(b, sent)
	return server
}

// useTenant ends the log with an event that no subscription wants, which leaves the ordered one's cursor behind.
func useTenant(b *testing.B, tenant *harness.Client, number int, unordered, ordered string) error {
	for _, url := range []string{unordered, ordered} {
		body := harness.Object{"url": url, "secret": harness.Secret, "events": []string{"a"}, "ordered": url == ordered}
		if err := succeed(b, tenant, http.MethodPost, "/v1/subscriptions", body); err != nil {
			return err
		}
	}
	for _, eventType := range []string{"a", "unwanted"} {
		body := harness.Object{"type": eventType, "data": jsontext.Value(load.Data(number))}
		if err := succeed(b, tenant, http.MethodPost, "/v1/events", body); err != nil {
			return err
		}
	}
	return nil
}

func succeed(b *testing.B, client *harness.Client, method, path string, body harness.Object) error {
	answer, err := client.Send(b.Context(), method, path, body)
	if err == nil && answer.Status/100 != 2 {
		return fmt.Errorf("%s %s: %d %s", method, path, answer.Status, answer.Body)
	}
	return err
}
