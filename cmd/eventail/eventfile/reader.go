// Package eventfile reads a file of events in bounded memory, and cuts it into batches that are safe to send again.
//
// A file is JSON objects one after another (JSON Lines, or one object), an array of them, or {"events":[…]}.
// It is UTF-8, unless a byte order mark says UTF-16.
package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxValueBytes bounds one value as it is written, which leaves the largest event room for its indentation.
const maxValueBytes = 8 << 20

var (
	errTooLong = fmt.Errorf("the value is longer than %d MiB", maxValueBytes>>20)
	batchBody  = regexp.MustCompile(`^\s*\{\s*"events"\s*:\s*\[`)
	newline    = []byte("\n")
)

// An Entry is one object of a file, less the whitespace between its tokens.
type Entry struct {
	JSON []byte
	// Line is where it starts, from 1.
	Line int
	// erased marks an exported event that has lost its data.
	erased bool
	// history is a hash of every event up to and with this one.
	history [sha256.Size]byte
}

// Text decodes a file's bytes. Those that are not UTF-8 stay as they are, to be refused.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Entries yields a file's objects, and ends at the first error, which names its line.
func Entries(file io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		r := &reader{text: bufio.NewReader(Text(file))}
		r.decoder = newDecoder(r)
		for {
			entry, err := r.next()
			if errors.Is(err, io.EOF) || !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// newDecoder admits repeated names and escapes for half a surrogate pair, as the server does.
func newDecoder(text io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

type reader struct {
	text    *bufio.Reader
	decoder *jsontext.Decoder
	// What the decoder has been given.
	bytes    int64
	newlines int
	// wrapped says that the file is the body of a batch request.
	wrapped bool
	// failure is the file's own error, which the decoder reports as one of syntax.
	failure error
}

// Read feeds the decoder.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

func (r *reader) read(p []byte) (int, error) {
	if r.bytes == 0 {
		start, err := r.text.Peek(256)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		r.wrapped = batchBody.Match(start)
	}
	if r.bytes-r.decoder.InputOffset() > maxValueBytes {
		return 0, errTooLong
	}
	n, err := r.text.Read(p)
	r.bytes += int64(n)
	r.newlines += bytes.Count(p[:n], newline)
	return n, err
}

func (r *reader) next() (Entry, error) {
	for r.atFrame() {
		if _, err := r.decoder.ReadToken(); err != nil {
			return Entry{}, r.explain(err)
		}
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return Entry{}, r.explain(err)
	}
	line := r.lineOf(r.decoder.UnreadBuffer()) - bytes.Count(value, newline)
	if !utf8.Valid(value) {
		return Entry{}, fmt.Errorf("line %d: the text is not UTF-8: save the file as UTF-8", line)
	}
	if value.Kind() != '{' {
		return Entry{}, fmt.Errorf(`line %d: an event must be a JSON object, such as {"type":"job.done"}`, line)
	}
	value = value.Clone()
	erased := false
	if err = value.Compact(); err == nil {
		value, erased, err = asDraft(value)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("line %d: %w", line, err)
	}
	return Entry{JSON: value, Line: line, erased: erased}, nil
}

// atFrame reports whether the next token belongs to what holds the events.
func (r *reader) atFrame() bool {
	kind, depth := r.decoder.PeekKind(), r.decoder.StackDepth()
	if !r.wrapped {
		return kind == ']' || kind == '[' && depth == 0
	}
	_, tokens := r.decoder.StackIndex(depth)
	return kind == ']' || kind == '}' || depth == 0 && tokens == 0 || depth == 1 && tokens < 2
}

// lineOf returns the line on which rest, an end of what has been read, starts.
func (r *reader) lineOf(rest []byte) int { return r.newlines - bytes.Count(rest, newline) + 1 }

// explain names where the event starts too, since a missing brace is noticed only on a later line.
func (r *reader) explain(err error) error {
	if errors.Is(err, io.EOF) {
		return io.EOF
	}
	unread := r.decoder.UnreadBuffer()
	start := r.lineOf(bytes.TrimLeft(unread, ", \t\r\n"))
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || r.failure != nil {
		return fmt.Errorf("line %d: %w", start, cmp.Or(r.failure, err))
	}
	offset := min(max(syntax.ByteOffset-r.decoder.InputOffset(), 0), int64(len(unread)))
	noticed := r.lineOf(unread[offset:])
	if noticed > start && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: not valid JSON: %w, on line %d", start, syntax.Err, noticed)
	}
	return fmt.Errorf("line %d: not valid JSON: %w", min(start, noticed), syntax.Err)
}
