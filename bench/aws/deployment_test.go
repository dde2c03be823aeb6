//go:build bench && standins

package aws

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

var deploymentFor = flag.Duration("deployment-for", 0, "how long each load on the deployment lasts, on the virtual clock, if not its own time")

const (
	deploymentTenants = 1000
	deploymentBatch   = 100
	// deploymentMemory holds the longest run's tables, which take about half of it.
	deploymentMemory = 6 << 30
	// targetRate is what must be delivered in a second. A little more is offered, so that chance at the window's edges doesn't decide.
	targetRate  = 50_000
	offeredRate = 52_000
	// spareWarmth is for the log. A batch's commit takes an eighth of a partition's second, and now and then eight fall on one by chance.
	spareWarmth = 3
	// keptUp is the share of the offered events that must be delivered in the second half of a run, for the backlog to count as steady.
	keptUp = 0.98
)

// A deployment is tenants that each publish at the same rate, to a webhook of their own.
type deployment struct {
	name string
	stackOptions
	perSecond int
	duration  time.Duration
	// platformKey has one key act for all the tenants. Otherwise each has its own.
	platformKey bool
}

// sizedFor is the stack that docs/scaling.md prescribes for a load.
func sizedFor(perSecond int) stackOptions {
	return stackOptions{
		tables:              warmedFor(min(spareWarmth*perSecond, layout.MaxEventsPerSecond)),
		deliveryConcurrency: min(perSecond/100, 1000),
		lambdaQuota:         max(perSecond/50, defaultQuota),
	}
}

// warmedFor is what the stack's options warmEventsPerSecond and warmBatchSize give.
func warmedFor(perSecond int) throughput {
	return layout.Load{EventsPerSecond: perSecond, BatchSize: deploymentBatch}.Throughput
}

func startDeployments() table.Table {
	return table.Start("The deployment over 1,000 tenants, in batches of 100, modelled", "Stack", "Offered a second", "Delivered a second",
		"p99 to the receiver, s", "Refused", "Throttled calls", "Busiest item", "Busiest partition", "Lambdas at once", "… of `deliver`")
}

func TestDeploymentTarget(t *testing.T) {
	rows := startDeployments()
	for _, d := range []deployment{
		// The first summaries of attempts are written after 41 s, and from then on at their usual rate.
		{"Sized for it, with the platform's one key", sizedFor(offeredRate), offeredRate, time.Minute, true},
		{"Sized for it, with each tenant's own key", sizedFor(offeredRate), offeredRate, 16 * time.Second, false},
	} {
		t.Run(d.name, func(t *testing.T) {
			got := d.run(t, rows)
			if !got.steady() || !got.withinLimits() || got.refusals > 0 {
				t.Errorf("steady: %t; %d refusals; the busiest item had %v, and the busiest partition %v", got.steady(), got.refusals, got.item, got.partition)
			}
			keys := map[bool]string{true: "one key", false: "their own keys"}[d.platformKey]
			table.Deployment.Report(t, got.rate >= targetRate, "%s a second with %s, busiest partition %.0f%%", table.Number(got.rate), keys, 100*got.partition.share())
		})
	}
}

// TestDeployment shows what each part of the sizing is for, and how far it goes.
func TestDeployment(t *testing.T) {
	newlyDeployed, barelyWarm, capped := sizedFor(offeredRate), sizedFor(offeredRate), sizedFor(offeredRate)
	newlyDeployed.tables, barelyWarm.tables, capped.deliveryConcurrency = newTables, warmedFor(offeredRate), layout.DeliveryConcurrency
	rows := startDeployments()
	for _, c := range []struct {
		deployment
		keepsUp bool
	}{
		{deployment{"The default stack", stackOptions{}, 1000, 100 * time.Second, false}, true},
		// A tenth of the load is too much already. At all of it, a thousand Lambdas' retries take the machine many minutes.
		{deployment{"New tables", newlyDeployed, offeredRate / 10, 10 * time.Second, false}, false},
		{deployment{"Tables warmed for just that load", barelyWarm, offeredRate, 8 * time.Second, false}, true},
		{deployment{"The default `deliveryConcurrency`", capped, offeredRate, 8 * time.Second, false}, false},
		{deployment{"As large as the options allow", sizedFor(200_000), 200_000, 8 * time.Second, false}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := c.run(t, rows); got.steady() != c.keepsUp {
				t.Errorf("%.0f events a second were delivered, of %.0f", got.rate, got.offered)
			}
		})
	}
}

// An outcome is what a deployment did under its load.
type outcome struct {
	peaks
	// rate is the events that were delivered, and offered those that were due, in each second of the run's second half.
	rate, offered float64
	refusals      int64
}

func (o outcome) steady() bool { return o.rate >= keptUp*o.offered }

// A sentBatch is a request, and when it was to be sent.
type sentBatch struct {
	org string
	due time.Time
}

func (d deployment) run(t *testing.T, rows table.Table) (got outcome) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(deploymentMemory))
	d.duration, d.commitCache = cmp.Or(*deploymentFor, d.duration), 1<<20
	onStack(t, d.stackOptions, func(s *stack) {
		customers := s.addCustomers(deploymentTenants)
		var halfway, atEnd atomic.Int64
		time.AfterFunc(d.duration/2, func() { halfway.Store(int64(s.receiver.count())) })
		time.AfterFunc(d.duration, func() { atEnd.Store(int64(s.receiver.count())) })
		started := time.Now()
		schedule := d.schedule(started)
		sent := d.publish(s, customers, schedule, started.Add(d.duration))
		time.Sleep(time.Until(started.Add(d.duration + time.Second)))
		got = outcome{s.db.takePeaks(), float64(atEnd.Load()-halfway.Load()) / (d.duration / 2).Seconds(), dueAfter(schedule, started.Add(d.duration/2)) / (d.duration / 2).Seconds(), s.refusals.Load()}
		lambdas, delivering := s.account.most(), s.deliver.instances()
		s.drain()

		s.receiver.wantEachOnce(len(sent)*deploymentBatch, func(number int) string { return sent[number/deploymentBatch].org })
		s.wantInOrder(sent)
		rows.Row(d.name, table.Number(float64(d.perSecond)), table.Number(got.rate), table.Number(s.receiver.p99(sent).Seconds()),
			strconv.FormatInt(got.refusals, 10), strconv.Itoa(got.throttled), fmt.Sprintf("%.0f%%", 100*got.item.share()),
			fmt.Sprintf("%.0f%%", 100*got.partition.share()), strconv.Itoa(lambdas), strconv.Itoa(delivering))
	})
	return got
}

// schedule returns when each tenant's batches are due: at a random moment of each period.
func (d deployment) schedule(start time.Time) [][]time.Time {
	period := deploymentTenants * deploymentBatch * time.Second / time.Duration(d.perSecond)
	schedule, chance := make([][]time.Time, deploymentTenants), rand.New(rand.NewPCG(1, 2))
	for from := time.Duration(0); from < d.duration; from += period {
		for i := range schedule {
			if due := from + time.Duration(chance.Int64N(int64(period))); due < d.duration {
				schedule[i] = append(schedule[i], start.Add(due))
			}
		}
	}
	return schedule
}

func dueAfter(schedule [][]time.Time, at time.Time) (events float64) {
	for _, due := range slices.Concat(schedule...) {
		if due.After(at) {
			events += deploymentBatch
		}
	}
	return events
}

// publish has each tenant send a batch when it is due and its last was accepted. One that has fallen
// behind begins no more after the end. It returns the batches in the order of their events' numbers.
func (d deployment) publish(s *stack, customers []customer, schedule [][]time.Time, end time.Time) (sent []sentBatch) {
	var mu sync.Mutex
	var publishers sync.WaitGroup
	for i, c := range customers {
		publishers.Go(func() {
			for _, due := range schedule[i] {
				if time.Now().After(end) {
					return
				}
				time.Sleep(time.Until(due))
				mu.Lock()
				first := len(sent) * deploymentBatch
				sent = append(sent, sentBatch{org: c.org, due: due})
				mu.Unlock()
				r := publishing{batch: deploymentBatch, keyed: true}.request(first)
				if d.platformKey {
					r.Header.Set("Eventail-Organization", c.org)
				} else {
					r.Header.Set("Authorization", "Bearer "+c.key)
				}
				s.post(false, r)
			}
		})
	}
	publishers.Wait()
	return sent
}

// wantInOrder checks that each organization's log holds its events, in the order that they were sent, and nothing else.
func (s *stack) wantInOrder(sent []sentBatch) {
	want := map[string][]int{}
	for i, batch := range sent {
		for n := range deploymentBatch {
			want[batch.org] = append(want[batch.org], i*deploymentBatch+n)
		}
	}
	for org, numbers := range want {
		var got []int
		for page := (eventlog.Page{Next: s.setUp.Log.Beginning(), More: true}); page.More; {
			page = servicetest.Must(s.setUp.Log.Read(s.t.Context(), org, page.Next, eventlog.Match{}, 1000))(s.t)
			for _, e := range page.Events {
				got = append(got, servicetest.Must(numbersIn(e.JSON))(s.t)...)
			}
		}
		if !slices.Equal(got, numbers) {
			s.t.Fatalf("the log of %s has %d events, which are not the %d that were sent, in their order", org, len(got), len(numbers))
		}
	}
}

// p99 is of the time from when an event's request was due until the receiver had answered.
func (r *receiver) p99(sent []sentBatch) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	delays := make([]time.Duration, len(r.arrivals))
	for number, got := range r.arrivals {
		delays[number] = got.at.Sub(sent[number/deploymentBatch].due)
	}
	slices.Sort(delays)
	return delays[len(delays)*99/100]
}
