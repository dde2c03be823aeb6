package roster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// maxRecentBytes keeps the digest's item, with the longest key, within DynamoDB's write unit of 1 KiB.
	maxRecentBytes = 770
	// changeOverhead is what a stored change takes besides its id: the version, a space, quotes and a comma.
	changeOverhead = 17
	versionBase    = 36
)

// A digest describes an organization's members.
type digest struct {
	XOR port.Version `json:"xor,string"`
	// Recent is the members that changed last, newest first, each once. It only saves
	// work: an older release drops it, and the XOR says whether it was enough.
	Recent []change `json:"recent,omitempty"`
}

// A change is a member's new version, which is port.Absent if it was deleted.
type change struct {
	id      string
	version port.Version
}

// MarshalText implements encoding.TextMarshaler. It is terse, so that more changes fit.
func (c change) MarshalText() ([]byte, error) {
	return []byte(strconv.FormatUint(uint64(c.version), versionBase) + " " + c.id), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *change) UnmarshalText(text []byte) error {
	digits, id, _ := strings.Cut(string(text), " ")
	version, err := strconv.ParseUint(digits, versionBase, 64)
	if err != nil {
		return fmt.Errorf("a digest's change: %w", err)
	}
	*c = change{id, port.Version(version)}
	return nil
}

// after returns the digest that follows d, once the changes have led to that XOR.
func (d *digest) after(changes []change, xor port.Version) digest {
	next, bytes := digest{XOR: xor}, 0
	for _, c := range slices.Concat(changes, d.Recent) {
		if slices.ContainsFunc(next.Recent, func(newer change) bool { return newer.id == c.id }) {
			continue
		}
		bytes += len(c.id) + changeOverhead
		if bytes > maxRecentBytes {
			break
		}
		next.Recent = append(next.Recent, c)
	}
	return next
}
