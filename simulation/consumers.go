package simulation

import (
	"context"
	"slices"

	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	resumedConsumer occurrence = "a batch job resumes from its named cursor"

	consumerName = "batch-job"
)

// batchJob returns an actor that remembers nothing between runs: its place is a named cursor.
func (w *world) batchJob(r reader) func(context.Context) {
	// The named cursor is the last that was acknowledged, or any that was sent since.
	possible := []feedCursor{{}}
	return func(ctx context.Context) {
		cursor, ok := w.loadCursor(ctx, r, possible)
		if !ok {
			return
		}
		cursor = w.readFeed(ctx, r, cursor)
		possible = append(possible, cursor)
		err := w.invoke(ctx, func(ctx context.Context, p *process) error {
			_, err := p.Consumers.Put(ctx, r.caller, consumerName, cursor.token, etag.Always)
			return err
		})
		if err == nil {
			possible = []feedCursor{cursor}
		}
	}
}

func (w *world) loadCursor(ctx context.Context, r reader, possible []feedCursor) (feedCursor, bool) {
	var token string
	err := w.expectSuccess(ctx, "read a consumer", func(ctx context.Context, p *process) error {
		stored, err := p.Consumers.Get(ctx, r.caller, consumerName)
		if problem.Is(err, problem.CodeNotFound) {
			return nil
		}
		token = stored.Cursor
		return err
	})
	if err != nil {
		return feedCursor{}, false
	}
	i := slices.IndexFunc(possible, func(cursor feedCursor) bool { return cursor.token == token })
	if i < 0 {
		w.failf("a named cursor is not where it was put")
		return feedCursor{}, false
	}
	if token != "" {
		w.seen[resumedConsumer]++
	}
	return possible[i], true
}
