// Package portal keeps the settings of the portal, in which a platform's customers manage their own endpoints.
// There is one set for the whole deployment. A change reaches other processes within 5 s.
package portal

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
)

// cacheTime keeps requests for the page, which need no key, from costing a read each.
const cacheTime = 5 * time.Second

var settingsKey = port.Key{Table: port.State, Partition: "portal", Sort: port.Only}

// A Store holds the settings.
type Store struct {
	tables port.Tables
	clock  port.Clock
	cached atomic.Pointer[cachedSettings]
}

type cachedSettings struct {
	Settings
	readAt time.Time
}

// NewStore returns the store that is kept in tables.
func NewStore(tables port.Tables, clock port.Clock) *Store {
	return &Store{tables: tables, clock: clock}
}

// Current returns the settings as they were a moment ago, for showing the portal.
func (s *Store) Current(ctx context.Context) (Settings, error) {
	cached, now := s.cached.Load(), s.clock.Now()
	if cached != nil && now.Sub(cached.readAt).Abs() < cacheTime {
		return cached.Settings, nil
	}
	settings, _, err := s.read(ctx)
	if err == nil {
		s.cached.CompareAndSwap(cached, &cachedSettings{settings, now}) // unless a Put overtook the read
	}
	return settings, err
}

// Get returns the settings as they are now.
func (s *Store) Get(ctx context.Context, caller *access.Caller) (Settings, error) {
	if err := caller.RequirePlatformReader(); err != nil {
		return Settings{}, err
	}
	settings, _, err := s.read(ctx)
	return settings, err
}

// Put replaces the settings, and returns them as they are stored.
func (s *Store) Put(ctx context.Context, caller *access.Caller, settings Settings, condition etag.Condition) (Settings, error) {
	if err := caller.RequirePlatformManager(); err != nil {
		return Settings{}, err
	}
	settings, err := settings.normalized()
	if err != nil {
		return Settings{}, err
	}
	err = port.RetryConflicts(ctx, s.clock, func() error {
		before, version, err := s.read(ctx)
		if err != nil {
			return err
		}
		if err := condition.Check("portal", before.ETag()); err != nil {
			return err
		}
		return s.tables.Write(ctx, port.PutJSON(settingsKey, settings).If(version))
	})
	if err != nil {
		return Settings{}, err
	}
	s.cached.Store(&cachedSettings{settings, s.clock.Now()})
	return settings, nil
}

func (s *Store) read(ctx context.Context) (Settings, port.Version, error) {
	settings, version, err := port.GetJSON[Settings](ctx, s.tables, settingsKey)
	if err != nil {
		return settings, version, fmt.Errorf("read the portal's settings: %w", err)
	}
	return settings, version, nil
}
