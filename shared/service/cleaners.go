package service

import "github.com/eventail-dev/eventail/shared/erasure"

// cleaners returns one for each place outside the tables that can hold an event's bytes.
// Of the queues, only the rejected records' can: the others' messages name events by their ids.
func (s *Service) cleaners() []erasure.Cleaner {
	return append([]erasure.Cleaner{{Name: "rejected records", Clean: s.Ingest.CleanRejected}}, s.core.Cleaners...)
}
