package simulation

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/eventail-dev/eventail/shared/port"
)

// Each event's data holds a canary: a text that is nowhere else, and that its receivers repeat in their responses.
// The search for canaries knows no layout of the product's, so it also finds a copy in a kind of item that is new.

var (
	canaryPattern = regexp.MustCompile(`canary-\d+;`)
	base64Pattern = regexp.MustCompile(`"[A-Za-z0-9+/]{12,}=*"`)
	zstdMagic     = []byte{0x28, 0xb5, 0x2f, 0xfd}
	// The constructor fails only on a bad option.
	zstdDecoder, _ = zstd.NewReader(nil)
)

// newData returns the data of a request's nth event.
func (w *world) newData(org *organization, n int) (data []byte, canary string) {
	w.canaries++
	canary = fmt.Sprintf("canary-%d;", w.canaries)
	org.canaries = append(org.canaries, canary)
	return fmt.Appendf(nil, `{"n":%d,"canary":%q}`, n, canary), canary
}

// echo is a receiver's response to a request.
func echo(body []byte) string {
	return strings.Join(canaryPattern.FindAllString(string(body), -1), " ")
}

// canariesIn unpacks whatever a value holds in zstd, S2 or base64, and returns the canaries in all of it.
func canariesIn(value []byte) (found []string) {
	if i := bytes.Index(value, zstdMagic); i >= 0 {
		if unpacked, err := zstdDecoder.DecodeAll(value[i:], nil); err == nil {
			value, found = value[:i], canariesIn(unpacked)
		}
	}
	if !bytes.HasPrefix(value, []byte("{")) {
		for i := range value {
			found = append(found, canaryPattern.FindAllString(string(s2BlockAt(value[i:])), -1)...)
		}
	}
	for _, quoted := range base64Pattern.FindAll(value, -1) {
		if decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.Trim(quoted, `"`)); err == nil {
			found = append(found, canariesIn(decoded)...)
		}
	}
	return append(found, canaryPattern.FindAllString(string(value), -1)...)
}

// s2BlockAt unpacks the block that a value begins with, after its length. S2 has no magic number, so most tries return nil.
func s2BlockAt(value []byte) []byte {
	const maxRatio = 100
	length, skip := binary.Varint(value)
	if skip <= 0 || length <= 0 || length > int64(len(value)-skip) {
		return nil
	}
	block := value[skip:][:length]
	if size, err := s2.DecodedLen(block); err != nil || size > maxRatio*len(block) {
		return nil
	}
	unpacked, _ := s2.Decode(nil, block) // nil unless it is a block
	return unpacked
}

// search calls found for each canary in the tables and the queues, with the kind of item or the queue that holds it.
// It leaves out the change stream, which DynamoDB keeps for a day whatever the service does.
func (w *world) search(found func(canary, place string)) {
	for _, item := range w.tables.items {
		searchItem(item, found)
	}
	for _, m := range w.queues.messages {
		searchMessage(m, found)
	}
}

func searchItem(item port.Item, found func(canary, place string)) {
	place := kindOf(item.Key)
	if item.Table == port.Log {
		place = "commit"
	}
	for _, canary := range append(canariesIn(item.Value), canariesIn([]byte(item.Partition+item.Sort))...) {
		found(canary, place)
	}
}

func searchMessage(m *message, found func(canary, place string)) {
	for _, canary := range canariesIn([]byte(m.Body)) {
		found(canary, string(m.queue))
	}
}

// checkNotErased is called with each canary that is stored.
func (w *world) checkNotErased(canary, place string) {
	if w.gone[canary] {
		w.failf("erased bytes are stored after done, in %s: %s", place, canary)
	}
}
