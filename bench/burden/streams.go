package burden

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/bench/table"
)

// busyStreams has ten organizations publish at a time, and leaves each one's stream open until the last is done.
func busyStreams(b *testing.B, stage *Stage) Round {
	const organizations, batches, batchSize = 100, 5, 20
	customers := make([]*Customer, organizations)
	for i := range customers {
		customers[i] = stage.NewCustomer(b)
	}
	batch := batchOf(noise, batchSize, randomText(45_000))
	return func(ctx context.Context, _ int) (Finding, error) {
		connected, disconnect := context.WithCancel(ctx)
		defer disconnect()
		err := each(ctx, organizations, 10, func(ctx context.Context, i int) error {
			return streamWhilePublishing(connected, customers[i], batch, batches, batches*batchSize)
		})
		resident, memoryErr := stage.memory("VmRSS")
		return Finding{Text: "Every frame arrives, and " + table.Number(float64(resident)/mebibyte) + " MiB is resident after the last"}, errors.Join(err, memoryErr)
	}
}

// streamWhilePublishing fails unless a new stream gets just the events that are published. The stream ends with ctx.
func streamWhilePublishing(ctx context.Context, customer *Customer, batch []byte, times, events int) error {
	client := &streamClient{customer: customer}
	if err := client.connect(ctx); err != nil {
		return err
	}
	var streamed []string
	var reading errgroup.Group
	reading.Go(func() (err error) {
		streamed, err = client.read(ctx, events)
		return err
	})
	for range times {
		if _, err := customer.publish(ctx, batch); err != nil {
			return err
		}
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	published := customer.ids()
	if !slices.Equal(streamed, published[len(published)-events:]) {
		return errors.New("a stream's events are not those that were published")
	}
	return nil
}

// A streamClient resumes a stream that the server ends, as an SDK does.
type streamClient struct {
	customer *Customer
	lines    *bufio.Reader
	lastID   string
}

func (c *streamClient) connect(ctx context.Context) error {
	body, err := c.customer.open(ctx, request{method: http.MethodGet, path: "/v1/streams/events?lastEventId=" + c.lastID})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { body.Close() })
	c.lines = bufio.NewReaderSize(body, 64<<10)
	return nil
}

// read returns the ids of the next events.
func (c *streamClient) read(ctx context.Context, events int) (ids []string, err error) {
	for len(ids) < events {
		line, err := c.lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			err = c.connect(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("a stream ended after %d of %d events: %w", len(ids), events, err)
		}
		switch {
		case bytes.HasPrefix(line, []byte("id: ")):
			c.lastID = string(bytes.TrimSpace(line[len("id: "):]))
		case bytes.HasPrefix(line, []byte("data: ")):
			ids = append(ids, idsIn(line)...)
		}
	}
	return ids, nil
}
