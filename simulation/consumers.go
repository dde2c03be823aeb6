package simulation

import (
	"context"
	"slices"

	"github.com/eventail-dev/eventail/shared/consumer"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	resumedConsumer occurrence = "a batch job resumes from its named cursor"

	consumerName = "batch-job"
)

// A batchJob remembers nothing between runs: its place is a named cursor.
type batchJob struct {
	// places are where the cursor may be: the last that was acknowledged, and all that were sent since.
	places []poller
}

func (j *batchJob) in(w *world) func(context.Context) {
	j.places = []poller{{}}
	return func(ctx context.Context) {
		if reader, ok := j.resume(ctx, w); ok {
			reader.in(w)(ctx)
			j.store(ctx, w, *reader)
		}
	}
}

func (j *batchJob) resume(ctx context.Context, w *world) (*poller, bool) {
	var stored consumer.Status
	err := w.expectSuccess(ctx, "read a consumer", func(p *process) (err error) {
		if stored, err = p.Consumers.Get(ctx, w.admin, consumerName); problem.Is(err, problem.CodeNotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, false
	}
	i := slices.IndexFunc(j.places, func(place poller) bool { return place.token == stored.Cursor })
	if i < 0 {
		w.failf("a named cursor is not where it was put")
		return nil, false
	}
	if stored.Cursor != "" {
		w.seen[resumedConsumer]++
	}
	return new(j.places[i]), true
}

func (j *batchJob) store(ctx context.Context, w *world, place poller) {
	j.places = append(j.places, place)
	err := w.invoke(ctx, func(p *process) error {
		_, err := p.Consumers.Put(ctx, w.admin, consumerName, place.token, etag.Always)
		return err
	})
	if err == nil {
		j.places = []poller{place}
	}
}
