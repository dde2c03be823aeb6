package delivery

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/ordered"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const (
	// passStep is how many organizations each sweep takes of a pass: 6,000 in an hour, and 100,000 in 17 hours.
	passStep = 100
	// passInterval is the least time between the beginnings of two passes, unless a process starts.
	passInterval = time.Hour
)

var passKey = port.Key{Table: port.Deliveries, Partition: "sweep-pass", Sort: port.Only}

// A fullPass goes through every organization, to find the work that is not in the sweep's index: that of the last release,
// which adds nothing to it, and commits that were never dispatched. More organizations make a pass longer, and no sweep dearer.
type fullPass struct {
	tables    port.Tables
	directory *access.Directory
	clock     port.Clock
	// joined says that this process has taken a step. Until then it begins a pass if none is under way, since it may follow the last release.
	joined atomic.Bool
}

// A passProgress is stored, so that a pass goes on in whichever process sweeps next.
type passProgress struct {
	port.Stored `json:"-"`
	StartedAt   time.Time `json:"startedAt"`
	// After is the id of the last organization that was visited, or empty if the pass has ended.
	After string `json:"after,omitempty"`
}

// step visits the next organizations, if a pass is under way or due. If a visit fails, the next step repeats them.
func (p *fullPass) step(ctx context.Context, visit func(org string) error) error {
	progress, err := port.GetStored[passProgress](ctx, p.tables, passKey)
	if err != nil {
		return fmt.Errorf("read the sweep's progress: %w", err)
	}
	if progress.After == "" {
		now := p.clock.Now().UTC()
		if p.joined.Load() && now.Sub(progress.StartedAt) < passInterval {
			return nil
		}
		progress.StartedAt = now
	}
	orgs, next, err := p.directory.OrganizationRefs(ctx, progress.After, passStep)
	if err != nil {
		return err
	}
	if err := forEachOrganization(orgs, visit); err != nil {
		return err
	}
	progress.After = next
	err = p.tables.Write(ctx, port.PutJSON(passKey, progress).If(progress.Version))
	if port.IsConflict(err) {
		return nil // another process took this step too, or else the next sweep does
	}
	if err != nil {
		return fmt.Errorf("store the sweep's progress: %w", err)
	}
	p.joined.Store(true)
	return nil
}

// newPassSweeper returns the sweeper for organizations that are most likely idle. It
// only reads their subscriptions and principals, and keeps them out of the process's cache.
func newPassSweeper(c Config, worker *ordered.Worker) *ordered.Sweeper {
	noCache := roster.NewCache(0, c.Clock)
	directory := access.NewDirectory(c.Backend.Tables, c.Clock, noCache)
	subscriptions := subscription.NewStore(c.Backend, c.Clock, noCache, c.Log, directory, webhook.Guard{}, nil)
	return &ordered.Sweeper{Worker: worker, Directory: directory, Subscriptions: subscriptions, StoreEveryMove: true}
}
