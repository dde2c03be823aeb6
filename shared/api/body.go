package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	// gzipOverhead is room for what gzip adds to a body that it doesn't shrink.
	gzipOverhead = 16 << 10
	// smallBodyBytes of a body may be read before memory is reserved for it, to learn its size.
	smallBodyBytes = 8 << 10
)

var (
	errTooLarge         = problem.New(problem.CodeTooLarge, "body_too_large", "the body may be up to %d bytes long", event.MaxRequestBytes)
	errTooLargeUnpacked = problem.New(problem.CodeTooLarge, "body_too_large", "the body may unpack to up to %d bytes", event.MaxRequestBytes)

	gzipMagic = []byte{0x1f, 0x8b}
)

// readBody returns the request's body, unpacked. Before it reads one that is large, it reserves the memory that
// footprint gives for its size. While that size is unknown, it reserves for the largest.
func (c *call) readBody(footprint func(size int64) int64) ([]byte, error) {
	r := c.request
	if r.ContentLength == 0 {
		return nil, nil
	}
	gzipped, err := isGzipped(r.Header)
	if err != nil {
		return nil, err
	}
	limit := int64(event.MaxRequestBytes)
	if gzipped {
		limit += gzipOverhead
	}
	if r.ContentLength > limit {
		return nil, errTooLarge
	}
	source := http.MaxBytesReader(c.writer, r.Body, limit)
	start, size, err := readStart(source, r.ContentLength, gzipped)
	if err != nil {
		return nil, err
	}
	reserved := footprint(size)
	if err := c.reserveBody(reserved); err != nil {
		_, _ = io.Copy(io.Discard, source) // many clients read no answer until they have sent everything
		return nil, err
	}
	body, err := readRest(source, start, r.ContentLength)
	switch {
	case err != nil:
	case gzipped:
		body, err = gunzip(body)
	case bytes.HasPrefix(body, gzipMagic):
		err = badEncoding("is missing, and the body is gzip")
	}
	if err != nil {
		return nil, err
	}
	c.memory.Shrink(reserved - footprint(int64(len(body))))
	return body, nil
}

func (c *call) reserveBody(bytes int64) error {
	if c.memory.TryGrow(bytes) {
		return nil
	}
	err := c.memory.Grow(c.request.Context(), bytes)
	// The wait was not the client's fault. This fails only where there is no connection, as in a Lambda.
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Now().Add(requestTimeout))
	return err
}

// readStart returns the most that a body can unpack to, and what it has read of the body to find that out.
func readStart(source io.Reader, length int64, gzipped bool) (start []byte, size int64, err error) {
	switch {
	case length > 0 && !gzipped:
		return nil, length, nil
	case length > smallBodyBytes:
		return nil, event.MaxRequestBytes, nil
	}
	start, err = io.ReadAll(io.LimitReader(source, smallBodyBytes+1))
	switch {
	case err != nil:
		return nil, 0, explainRead(err)
	case len(start) > smallBodyBytes:
		return start, event.MaxRequestBytes, nil
	case gzipped:
		size, err = unpack(io.Discard, start)
		return start, size, err
	}
	return start, int64(len(start)), nil
}

// readRest returns the whole of a body of that length, which is negative if it is unknown.
func readRest(source io.Reader, start []byte, length int64) ([]byte, error) {
	body := bytes.NewBuffer(start)
	body.Grow(max(int(length)-len(start), 0) + bytes.MinRead)
	if _, err := body.ReadFrom(source); err != nil {
		return nil, explainRead(err)
	}
	return body.Bytes(), nil
}

// isGzipped reads Content-Encoding, which lists the codings that were applied (RFC 9110, section 8.4).
func isGzipped(header http.Header) (gzipped bool, err error) {
	for _, coding := range listIn(header, "Content-Encoding") {
		switch strings.ToLower(coding) {
		case "identity", "utf-8", "utf8": // clients often name the charset here, and mean no coding by it
		case "gzip", "x-gzip":
			if gzipped {
				return false, badEncoding("names gzip twice; compress the body once")
			}
			gzipped = true
		default:
			return false, badEncoding("%s is not supported; use gzip, or no encoding", problem.Quote(coding))
		}
	}
	return gzipped, nil
}

// listIn returns the members of a header that is a list, on one line or many.
func listIn(header http.Header, name string) (members []string) {
	for _, line := range header.Values(name) {
		for member := range strings.SplitSeq(line, ",") {
			member = strings.TrimSpace(member)
			if member != "" {
				members = append(members, member)
			}
		}
	}
	return members
}

func explainRead(err error) error {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problem.New(problem.CodeInvalid, "body_too_slow", "the body did not arrive within %s", requestTimeout)
	}
	return problem.New(problem.CodeInvalid, "body_incomplete", "the body broke off").Because(fmt.Errorf("read body: %w", err))
}

func gunzip(packed []byte) ([]byte, error) {
	var body bytes.Buffer
	_, err := unpack(&body, packed)
	return body.Bytes(), err
}

// unpack stops at the limit, so a small body that unpacks to a huge one costs no more than any other.
func unpack(to io.Writer, packed []byte) (size int64, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, badEncoding("is gzip, but the body is not")
	}
	size, err = io.Copy(to, io.LimitReader(reader, event.MaxRequestBytes+1))
	switch {
	case size > event.MaxRequestBytes:
		return 0, errTooLargeUnpacked
	case err != nil:
		return 0, badEncoding("is gzip, but the body is damaged or cut short: %v", err)
	}
	return size, nil
}

func badEncoding(format string, args ...any) error {
	return problem.New(problem.CodeInvalid, "invalid_encoding", "Content-Encoding: "+format, args...)
}
