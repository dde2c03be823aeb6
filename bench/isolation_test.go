//go:build bench

package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/bench/burden"
	"github.com/eventail-dev/eventail/bench/table"
)

var allBurdensFor = flag.Duration("burdens-for", 10*time.Minute, "how long BenchmarkAllBurdens lasts")

// BenchmarkIsolation imposes each burden on a server of its own, beside a neighbour.
func BenchmarkIsolation(b *testing.B) {
	var rows [][]string
	for _, kind := range burden.Kinds {
		b.Run(kind.Name, func(b *testing.B) { rows = append(rows, imposeAlone(b, kind)) })
	}
	t := table.Start("Isolation", "One customer does this", "The neighbour's publishes, p99", "Its webhooks, p99", "Peak memory", "Refusals", "And")
	for _, cells := range rows {
		t.Row(cells...)
	}
}

func imposeAlone(b *testing.B, kind burden.Kind) (cells []string) {
	const patience = 90 * time.Second
	stage := burden.NewStage(b, kind.OpenFiles)
	round := kind.Prepare(b, stage)
	// Writing out the build holds up other syncs for up to 100 ms, so it must not happen during the run.
	syscall.Sync()
	var finding burden.Finding
	outcome, err := besideANeighbour(b, stage, kind.Must, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		finding, err = round(ctx, 0)
		return err
	})
	if err == nil {
		_, err = stage.CheckFeeds(stage.Context())
	}
	if cause := context.Cause(stage.Context()); cause != nil {
		b.Error(cause)
		return []string{kind.Title, "", "", table.Number(stage.PeakMiB()) + " MiB", "", "**Failed:** " + cause.Error()}
	}
	if err != nil {
		b.Error(err)
	}
	if finding.Missed {
		b.Error("missed: ", finding.Text)
	}
	if b.Failed() {
		finding.Text = "**Failed.** " + finding.Text
	}
	return append(append([]string{kind.Title}, outcome...), finding.Text)
}

// BenchmarkAllBurdens imposes every burden on one server, round after round, and then checks that nothing was lost.
func BenchmarkAllBurdens(b *testing.B) {
	// patience is for the last rounds, and again for the webhooks that are still owed after them.
	const patience = 5 * time.Minute
	stage := burden.NewStage(b, burden.ManyFiles)
	rounds := make([]burden.Round, len(burden.Kinds))
	for i, kind := range burden.Kinds {
		rounds[i] = kind.Prepare(b, stage)
	}
	outcome, err := besideANeighbour(b, stage, burden.Tolerable, func(ctx context.Context) error {
		end := time.Now().Add(*allBurdensFor)
		ctx, cancel := context.WithDeadline(ctx, end.Add(patience))
		defer cancel()
		errs := make([]error, len(rounds))
		var running sync.WaitGroup
		for i, kind := range burden.Kinds {
			running.Go(func() { errs[i] = repeat(ctx, kind, rounds[i], end) })
		}
		running.Wait()
		return errors.Join(errs...)
	})

	ctx, cancel := context.WithTimeout(stage.Context(), patience)
	defer cancel()
	ended := time.Now()
	webhooksErr := stage.AwaitWebhooks(ctx)
	settled := time.Since(ended)
	events, feedsErr := stage.CheckFeeds(stage.Context())
	check(b, context.Cause(stage.Context()))

	t := table.Start("All the burdens at once", "For", "The neighbour's publishes, p99", "Its webhooks, p99", "Peak memory", "Refusals", "Events checked", "The last webhook")
	t.Row(append(append([]string{allBurdensFor.String()}, outcome...), table.Number(float64(events)), burden.Spell(settled)+" later")...)
	check(b, errors.Join(err, webhooksErr, feedsErr))
}

// repeat starts rounds until the end, and lets the last one finish.
func repeat(ctx context.Context, kind burden.Kind, round burden.Round, end time.Time) error {
	for number := 0; time.Now().Before(end); number++ {
		next := time.Now().Add(kind.Every)
		_, err := round(ctx, number)
		if err == nil {
			err = burden.Sleep(ctx, min(time.Until(next), time.Until(end)))
		}
		if err != nil {
			return fmt.Errorf("%s, round %d: %w", kind.Name, number, err)
		}
	}
	return nil
}

// besideANeighbour restarts the server, and probes it from another organization while impose runs.
// It returns the cells for the neighbour's two p99s, the peak memory and the refusals.
func besideANeighbour(b *testing.B, stage *burden.Stage, must burden.Delays, impose func(context.Context) error) (cells []string, err error) {
	neighbour := stage.NewCustomer(b)
	stage.Restart(b)
	probe, err := neighbour.StartProbe(stage.Context())
	check(b, errors.Join(err, context.Cause(stage.Context())))
	imposeErr := impose(stage.Context())
	p99, err := probe.Stop()
	if err != nil {
		err = fmt.Errorf("the neighbour: %w", err)
	}
	if !p99.Under(must) {
		b.Errorf("the neighbour's p99 is %+v, and must be under %+v", p99, must)
	}
	cells = []string{burden.Spell(p99.Publish), burden.Spell(p99.Webhook), table.Number(stage.PeakMiB()) + " MiB", fmt.Sprint(stage.Refusals())}
	return cells, errors.Join(imposeErr, err)
}
