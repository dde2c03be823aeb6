// Package ingestedge adapts the records of an outbox table's stream, and the
// messages of an SQS queue, to package ingest. Lambda and the server both call it.
package ingestedge

import (
	"context"
	"encoding/json" // as Lambda's runtime does
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/lambdaedge/invocation"
)

// Attribute is what makes an item an outbox item. It holds the record's body.
const Attribute = event.OutboxAttribute

// What a Record's fields say.
const (
	FromStream = "aws:dynamodb"
	FromQueue  = "aws:sqs"
	Insert     = "INSERT"
)

// An Event is a batch from one stream or one queue.
type Event struct {
	Records []Record
}

// A Record has what ingest needs of either kind. The producer's own attributes are not decoded, so none can fail a batch.
type Record struct {
	EventSource    string `json:"eventSource"`
	EventSourceARN string `json:"eventSourceARN"`

	EventID   string `json:"eventID"`
	EventName string `json:"eventName"`
	Change    Change `json:"dynamodb"`

	MessageID string `json:"messageId"`
	Body      string `json:"body"`
}

// A Change is what happened to an item.
type Change struct {
	SequenceNumber string
	NewImage       map[string]json.RawMessage
}

// A Response lists the records that must come again. A stream resumes at the first of them.
type Response struct {
	Failures []Failure `json:"batchItemFailures"`
}

// A Failure names a stream record by its sequence number, and a message by its id.
type Failure struct {
	Item string `json:"itemIdentifier"`
}

// A Handler is the ingest function.
type Handler struct {
	Ingest func(context.Context, ingest.Principal, []ingest.Record) []error
	// Outboxes is by the table's name.
	Outboxes ingest.Sources
	// Queue publishes every message.
	Queue  ingest.Principal
	Logger *slog.Logger
}

// Handle returns an error, which brings the whole batch again, only if the source is set up wrongly.
func (h Handler) Handle(ctx context.Context, batch Event) (Response, error) {
	ctx, cancel := invocation.Work(ctx)
	defer cancel()
	response := Response{Failures: []Failure{}}
	wanted := slices.DeleteFunc(slices.Clone(batch.Records), Record.isIgnored)
	if len(wanted) == 0 {
		return response, nil
	}
	principal, err := h.principalOf(wanted[0])
	records := make([]ingest.Record, len(wanted))
	for i := 0; err == nil && i < len(wanted); i++ {
		records[i], err = wanted[i].Convert()
	}
	if err != nil {
		h.Logger.ErrorContext(ctx, "a source can't be ingested", "error", err)
		return response, err
	}
	var first error
	for i, err := range h.Ingest(ctx, principal, records) {
		if err == nil {
			continue
		}
		if first == nil {
			first = err
		}
		response.Failures = append(response.Failures, Failure{wanted[i].identifier()})
	}
	if first != nil {
		h.Logger.ErrorContext(ctx, "records were not ingested, and will come again",
			"source", records[0].Source, "count", len(response.Failures), "first", response.Failures[0].Item, "error", first)
	}
	return response, nil
}

func (h Handler) principalOf(r Record) (ingest.Principal, error) {
	switch r.EventSource {
	case FromQueue:
		return h.Queue, nil
	case FromStream:
		if principal, ok := h.Outboxes[TableOf(r.EventSourceARN)]; ok {
			return principal, nil
		}
	}
	return ingest.Principal{}, fmt.Errorf("no principal is named for %q, of %q", r.EventSourceARN, r.EventSource)
}

// TableOf returns the name in the ARN of a table's stream.
func TableOf(streamARN string) string {
	_, rest, _ := strings.Cut(streamARN, ":table/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// isIgnored picks changes, removals and the producer's own items.
func (r Record) isIgnored() bool {
	image := r.Change.NewImage
	return r.EventSource == FromStream && (r.EventName != Insert || image != nil && image[Attribute] == nil)
}

func (r Record) identifier() string {
	if r.EventSource == FromStream {
		return r.Change.SequenceNumber
	}
	return r.MessageID
}

// Convert returns the record as package ingest takes it.
func (r Record) Convert() (ingest.Record, error) {
	record := ingest.Record{Source: "queue", ID: r.MessageID, Body: r.Body}
	if r.EventSource == FromStream {
		record = ingest.Record{Source: "table " + TableOf(r.EventSourceARN), ID: r.EventID}
		if r.Change.NewImage == nil {
			return record, fmt.Errorf("the stream of %s has no new images: its view type must be NEW_IMAGE or NEW_AND_OLD_IMAGES", record.Source)
		}
		var value struct{ S *string }
		raw := r.Change.NewImage[Attribute]
		if json.Unmarshal(raw, &value) == nil && value.S != nil {
			record.Body = *value.S
		} else {
			record.Body, record.Flaw = string(raw), "the attribute "+Attribute+" must be a string that holds JSON"
		}
	}
	if record.ID == "" {
		return record, errors.New("a record has no id")
	}
	return record, nil
}
