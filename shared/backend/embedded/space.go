package embedded

import (
	"log/slog"
	"math"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// reserveBytes leaves room for new log files, flushes and compactions,
	// because Pebble can't carry on after a failed write to its log.
	// New events stop first, so that those already taken can still be delivered.
	reserveBytes      = 128 << 20
	eventReserveBytes = 2 * reserveBytes

	// Free space is measured again after this much time or this much writing.
	spaceCheckInterval = time.Second
	spaceCheckBytes    = 8 << 20
)

// A spaceGuard tells the writer when the disk is nearly full.
type spaceGuard struct {
	folder folder
	clock  port.Clock
	logger *slog.Logger

	free      uint64
	low       bool
	checkedAt time.Time
	written   int
}

func (g *spaceGuard) wrote(bytes int) { g.written += bytes }

// freeBytes is exact once the disk is nearly full.
func (g *spaceGuard) freeBytes() uint64 {
	now := g.clock.Now()
	if !g.low && g.written < spaceCheckBytes && now.Sub(g.checkedAt).Abs() < spaceCheckInterval {
		return g.free
	}
	free := g.folder.freeBytes()
	low := free < eventReserveBytes
	if low && !g.low {
		g.logger.Error("the disk is nearly full: refusing events", "freeBytes", free, "reserveBytes", eventReserveBytes)
	} else if !low && g.low {
		g.logger.Info("the disk has room again: accepting events", "freeBytes", free)
	}
	g.free = free
	g.low = low
	g.checkedAt = now
	g.written = 0
	return free
}

// freeBytes assumes that there is room if the file system can't tell.
func (f folder) freeBytes() uint64 {
	usage, err := f.fs.GetDiskUsage(f.dir)
	if err != nil {
		return math.MaxUint64
	}
	return usage.AvailBytes
}
