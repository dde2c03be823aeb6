package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

// gzipOverhead is room for what gzip adds to a body that it doesn't shrink.
const gzipOverhead = 16 << 10

var (
	errTooLarge         = problem.New(problem.CodeTooLarge, "body_too_large", "the body may be up to %d bytes long", event.MaxRequestBytes)
	errTooLargeUnpacked = problem.New(problem.CodeTooLarge, "body_too_large", "the body may unpack to up to %d bytes", event.MaxRequestBytes)

	gzipMagic = []byte{0x1f, 0x8b}
)

// readBody returns a request's body, unpacked.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	gzipped, err := isGzipped(r.Header)
	if err != nil {
		return nil, err
	}
	if gzipped {
		packed, err := readUpTo(w, r, event.MaxRequestBytes+gzipOverhead)
		if err != nil {
			return nil, err
		}
		return gunzip(packed)
	}
	body, err := readUpTo(w, r, event.MaxRequestBytes)
	if bytes.HasPrefix(body, gzipMagic) {
		return nil, badEncoding("is missing, and the body is gzip")
	}
	return body, err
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

func readUpTo(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, errTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return nil, errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(problem.CodeInvalid, "body_too_slow", "the body did not arrive within %s", requestTimeout)
	case err != nil:
		return nil, problem.New(problem.CodeInvalid, "body_incomplete", "the body broke off").Because(fmt.Errorf("read body: %w", err))
	}
	return body.Bytes(), nil
}

// gunzip stops at the limit, so a small body that unpacks to a huge one costs no more than any other.
func gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, badEncoding("is gzip, but the body is not")
	}
	body, err := io.ReadAll(io.LimitReader(reader, event.MaxRequestBytes+1))
	switch {
	case len(body) > event.MaxRequestBytes:
		return nil, errTooLargeUnpacked
	case err != nil:
		return nil, badEncoding("is gzip, but the body is damaged or cut short: %v", err)
	}
	return body, nil
}

func badEncoding(format string, args ...any) error {
	return problem.New(problem.CodeInvalid, "invalid_encoding", "Content-Encoding: "+format, args...)
}
