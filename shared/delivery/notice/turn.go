package notice

import (
	"context"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// turnTime outlasts the log's own tries at a commit. It is how long a process that dies holds the others up.
	turnTime = 10 * time.Second
	// shortestRest between two turns allows an organization's notices four commits a second.
	shortestRest = 250 * time.Millisecond
)

// A turn is the right to commit an organization's waiting notices. It only paces them: two holders would do no harm.
type turn struct {
	org     string
	version port.Version
}

type storedTurn struct {
	// FreeAt is when the next turn may be taken.
	FreeAt time.Time `json:"freeAt"`
}

// nextTurn rests twice as long as a commit took. So notices have the log's head for a third
// of the time at most, and the harder they must compete with publishers, the less often they try.
func nextTurn(started, ended time.Time) time.Time {
	return ended.Add(max(2*ended.Sub(started), shortestRest))
}

func turnKey(org string) port.Key {
	return port.Key{Table: port.Deliveries, Partition: "notice-turn/" + org, Sort: port.Only}
}

// takeTurn returns nil if the turn is not free.
func (p *Publisher) takeTurn(ctx context.Context, org string) (*turn, error) {
	stored, version, err := port.GetJSON[storedTurn](ctx, p.Tables, turnKey(org))
	now := p.Clock.Now()
	if err != nil || stored.FreeAt.After(now) {
		return nil, err
	}
	return p.writeTurn(ctx, &turn{org, version}, now.Add(turnTime))
}

func (p *Publisher) endTurn(ctx context.Context, t *turn, freeAt time.Time) error {
	_, err := p.writeTurn(ctx, t, freeAt)
	return err
}

// writeTurn returns nil if another process has written the turn since.
func (p *Publisher) writeTurn(ctx context.Context, t *turn, freeAt time.Time) (*turn, error) {
	write := port.PutJSON(turnKey(t.org), storedTurn{freeAt.UTC()}).If(t.version).Until(freeAt.Add(waitingLife))
	err := p.Tables.Write(ctx, write)
	if port.IsConflict(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("write the notices' turn: %w", err)
	}
	return &turn{t.org, write.Version}, nil
}
