package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// setAside queues shares that were refused, and leaves in each what came of that.
func (s *Service) setAside(ctx context.Context, as Principal, refused []*share) {
	var queued []*share
	var messages []port.Message
	var lastSplit *Record
	var texts []eventText
	for _, share := range refused {
		p, _ := errors.AsType[*problem.Error](share.err)
		record := *share.record
		if share.places != nil {
			// A record's shares come together, and there may be hundreds.
			if share.record != lastSplit {
				lastSplit, texts = share.record, record.split()
			}
			record.Body = batchOf(texts, share.places)
		}
		message, err := Rejection{as, record, p.Reason, p.Message, s.Clock.Now().UTC()}.encode()
		if err != nil {
			// Only a queue's message can be this large, and that queue keeps it as long.
			share.err = fmt.Errorf("refused for %s, and too large to set aside: %w", p.Reason, err)
			continue
		}
		// The message may quote the event's data, so it stays out of the log.
		s.Logger.WarnContext(ctx, "setting a record aside", "source", record.Source, "record", record.ID, "principal", as.String(), "reason", p.Reason)
		queued = append(queued, share)
		messages = append(messages, message)
	}
	if len(messages) > 0 {
		_ = setOutcome(queued, s.Queues.Send(ctx, port.Rejected, messages...)) // the shares hold the fault
	}
}

// Rejections returns up to limit records that were set aside, and leaves them there.
// A message that ingest did not write has only a body.
func (s *Service) Rejections(ctx context.Context, limit int) (found []Rejection, err error) {
	err = s.sift(ctx, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		for _, received := range batch[:min(len(batch), limit-len(found))] {
			rejection, err := decodeRejection(received.Body)
			if err != nil {
				rejection = Rejection{Record: Record{Body: received.Body}}
			}
			found = append(found, rejection)
		}
		return batch, len(found) < limit, nil
	})
	return found, err
}

// Replay ingests again what was set aside, each as its own principal. What is still refused stays.
func (s *Service) Replay(ctx context.Context) (published, left int, err error) {
	err = s.sift(ctx, func(batch []port.Received) (keep []port.Received, more bool, fault error) {
		var done []port.Received
		for _, received := range batch {
			ok := false
			if fault == nil {
				ok, fault = s.replay(ctx, received.Body)
			}
			if ok {
				done = append(done, received)
			} else {
				keep = append(keep, received)
			}
		}
		published += len(done)
		left += len(keep)
		if len(done) > 0 {
			fault = cmp.Or(fault, s.Queues.Ack(ctx, port.Rejected, done...))
		}
		return keep, true, fault
	})
	return published, left, err
}

func (s *Service) replay(ctx context.Context, body string) (published bool, fault error) {
	rejection, err := decodeRejection(body)
	if err != nil {
		s.Logger.WarnContext(ctx, "leaving a message that ingest did not write", "error", err)
		return false, nil
	}
	shares := s.publishAll(ctx, rejection.Principal, []Record{rejection.Record})[0]
	if fault := firstFault(shares); fault != nil {
		return false, fault
	}
	refused := refusedOf(shares)
	if len(refused) == len(shares) {
		p, _ := errors.AsType[*problem.Error](refused[0].err)
		s.Logger.WarnContext(ctx, "a record is still refused", "source", rejection.Source, "record", rejection.ID, "reason", p.Reason)
		return false, nil
	}
	// What was published must not stay until its keys are forgotten, when a replay would record it again.
	s.setAside(ctx, rejection.Principal, refused)
	fault = firstFault(refused)
	return fault == nil, fault
}
