package layout

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// The attributes of every item. Their names are billed with each read and
// write, and can never change.
const (
	PartitionAttribute = "p" // string
	SortAttribute      = "s" // string
	VersionAttribute   = "v" // number
	ValueAttribute     = "d" // binary; absent if empty
	ExpiresAttribute   = "x" // number of Unix seconds; absent if the item never expires
	QuietAttribute     = "q" // number; present if the item's last put was a quiet one
)

// A Row is an item's attributes, with numbers as DynamoDB spells them and an
// absent attribute empty. The DynamoDB, Streams and Lambda libraries each have
// their own attribute type, and all three convert through this one.
type Row struct {
	Partition string
	Sort      string
	Version   string
	Value     []byte
	Expires   string
	// Quiet has the stream's readers skip the row, since DynamoDB streams every put.
	Quiet bool
}

// RowOf encodes an item.
func RowOf(item port.Item) Row {
	row := Row{Partition: item.Partition, Sort: item.Sort, Version: FormatVersion(item.Version), Value: item.Value}
	if !item.Expires.IsZero() {
		row.Expires = strconv.FormatInt(item.Expires.Add(time.Second-1).Unix(), 10)
	}
	return row
}

// FormatVersion spells a version as VersionAttribute holds it.
func FormatVersion(version port.Version) string { return strconv.FormatUint(uint64(version), 10) }

// SetString takes in a string attribute, if it is one of the row's.
func (r *Row) SetString(name, value string) {
	switch name {
	case PartitionAttribute:
		r.Partition = value
	case SortAttribute:
		r.Sort = value
	}
}

// SetNumber takes in a number attribute, if it is one of the row's.
func (r *Row) SetNumber(name, value string) {
	switch name {
	case VersionAttribute:
		r.Version = value
	case ExpiresAttribute:
		r.Expires = value
	case QuietAttribute:
		r.Quiet = true
	}
}

// SetBinary takes in a binary attribute, if it is one of the row's.
func (r *Row) SetBinary(name string, value []byte) {
	if name == ValueAttribute {
		r.Value = value
	}
}

// Item decodes a row. It fails for one that Eventail did not write.
func (r Row) Item(table port.Table) (port.Item, error) {
	if r.Partition == "" || r.Sort == "" {
		return port.Item{}, errors.New("decode item: its key is missing")
	}
	version, err := strconv.ParseUint(r.Version, 10, 64)
	if err != nil {
		return port.Item{}, fmt.Errorf("decode item's version: %w", err)
	}
	item := port.Item{
		Key:     port.Key{Table: table, Partition: r.Partition, Sort: r.Sort},
		Version: port.Version(version),
		Value:   r.Value,
	}
	if r.Expires != "" {
		seconds, err := strconv.ParseInt(r.Expires, 10, 64)
		if err != nil {
			return port.Item{}, fmt.Errorf("decode item's expiry: %w", err)
		}
		item.Expires = time.Unix(seconds, 0)
	}
	return item, nil
}
