package erasure

import (
	"context"
	"slices"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

// stepPositions is how many of the log's positions one step covers.
const stepPositions = 50

// nextPositions returns those that the job's next step covers, in order, and what Passed is after it.
// It starts at the log's end, where a mistake most likely is. It returns none if all are done.
func (j *Job) nextPositions() (positions []uint64, passed uint64) {
	last := j.Extent.Last - j.Progress.Passed
	if len(j.EventIDs) > 0 {
		positions = j.namedPositionsDownFrom(last)
	} else {
		positions = j.allPositionsDownFrom(last)
	}
	if len(positions) == 0 {
		return nil, j.Progress.Passed
	}
	slices.Reverse(positions)
	return positions, j.Extent.Last - positions[0] + 1
}

func (j *Job) allPositionsDownFrom(last uint64) (positions []uint64) {
	for position := last; position >= max(j.Extent.First, 1) && len(positions) < stepPositions; position-- {
		positions = append(positions, position)
	}
	return positions
}

func (j *Job) namedPositionsDownFrom(last uint64) (positions []uint64) {
	for _, id := range slices.Backward(j.EventIDs) {
		place, _ := eventlog.ParseID(j.Org, id) // the request was checked
		inReach := len(positions) == 0 || positions[0]-place.Position < stepPositions
		if place.Position > 0 && place.Position <= last && inReach {
			positions = append(positions, place.Position)
		}
	}
	return slices.Compact(positions)
}

func (e *Eraser) rewriteCommits(ctx context.Context, job *Job) (more bool, err error) {
	found := &job.Progress.Found
	positions, passed := job.nextPositions()
	if len(positions) == 0 {
		job.Extent.First, job.Extent.Last = found.First, found.Last
		return false, nil
	}
	events, err := e.config.Log.Erase(ctx, job.Org, job.Extent, positions, job.selects)
	if err != nil {
		return false, err
	}
	if events > 0 {
		found.First, found.Last = positions[0], max(found.Last, positions[len(positions)-1])
	}
	job.Events += events
	job.Progress.Passed = passed
	return true, nil
}

// eraseResponses finds the erased events again, since there may be too many for the job to list.
func (e *Eraser) eraseResponses(ctx context.Context, job *Job) (more bool, err error) {
	positions, passed := job.nextPositions()
	if len(positions) == 0 {
		return false, nil
	}
	events, err := e.config.Log.Find(ctx, job.Org, job.Extent, positions, job.selects)
	if err != nil {
		return false, err
	}
	after, err := e.config.Deliveries.EraseResponses(ctx, job.Org, events, job.Progress.After)
	if err != nil {
		return false, err
	}
	job.Progress.After = after
	if after == "" {
		job.Progress.Passed = passed
	}
	return true, nil
}

var readsEveryEvent = access.Grant{Permissions: []string{access.ReadEvents, access.ReadAllWorkflows}}

// eraseExpiredResponses is for the named events that have expired. Nothing
// says any more who could see them, so it acts only for a requester who sees all.
func (e *Eraser) eraseExpiredResponses(ctx context.Context, job *Job) (more bool, err error) {
	if len(job.EventIDs) == 0 || !job.Grant.ReadsAllThat(&readsEveryEvent) {
		return false, nil
	}
	extent, err := e.config.Log.Extent(ctx, job.Org)
	if err != nil {
		return false, err
	}
	var expired []string
	for _, id := range job.EventIDs {
		place, _ := eventlog.ParseID(job.Org, id) // the request was checked
		if place.Position > 0 && place.Position <= extent.LastGone {
			expired = append(expired, id)
		}
	}
	after, err := e.config.Deliveries.EraseExpiredResponses(ctx, job.Org, expired, job.Progress.After)
	if err != nil {
		return false, err
	}
	job.Progress.After = after
	return after != "", nil
}
