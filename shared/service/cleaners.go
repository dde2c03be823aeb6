package service

import "github.com/eventail-dev/eventail/shared/erasure"

// cleaners returns one for each place outside the tables that can hold an event's bytes.
func (s *Service) cleaners() []erasure.Cleaner { return s.core.Cleaners }
