package api

import (
	"bytes"
	"io"
	"net"
	"net/http/httputil"
	"os"
	"testing"
	"time"
)

func TestChunksOfEverySizeAreReadWhole(t *testing.T) {
	sizes := []int{1, 0, 15, 16, 300 << 10}
	for size := maxCopiedChunk - 16; size <= maxCopiedChunk+1; size++ {
		sizes = append(sizes, size)
	}
	var writes [][]byte
	for i, size := range sizes {
		writes = append(writes, bytes.Repeat([]byte{byte('a' + i)}, size))
	}

	var wire recordedConn
	conn := &chunkedConn{Conn: &wire}
	for _, data := range writes {
		if n, err := conn.Write(data); n != len(data) || err != nil {
			t.Fatalf("writing %d bytes gave %d, %v", len(data), n, err)
		}
	}
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}

	got, err := io.ReadAll(httputil.NewChunkedReader(&wire.written))
	if want := bytes.Join(writes, nil); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes and %v, want the %d that were written", len(got), err, len(want))
	}
}

func TestAChunkCanBeInterruptedAnywhere(t *testing.T) {
	for _, size := range []int{20, maxCopiedChunk} {
		data := bytes.Repeat([]byte("abcd"), size/4)
		for stop := 1; stop < size+12; stop++ {
			wire := recordedConn{stopEach: stop}
			conn := &chunkedConn{Conn: &wire}
			for range 2 {
				n, _ := conn.Write(data)
				for rest := data[n:]; len(rest) > 0; rest = rest[n:] {
					n, _ = conn.Write(rest[:min(len(rest), size/3)])
				}
			}
			wire.stopEach = 0
			if err := conn.Close(); err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(httputil.NewChunkedReader(&wire.written))
			if err != nil || !bytes.Equal(got, bytes.Repeat(data, 2)) {
				t.Fatalf("with a deadline after each %d bytes, read %d bytes and %v, want twice %d", stop, len(got), err, size)
			}
		}
	}
}

type recordedConn struct {
	net.Conn
	written bytes.Buffer
	// stopEach, unless zero, has a write meet its deadline after each so many bytes.
	stopEach int
}

func (c *recordedConn) Write(data []byte) (int, error) {
	if c.stopEach == 0 {
		return c.written.Write(data)
	}
	room := c.stopEach - c.written.Len()%c.stopEach
	n, _ := c.written.Write(data[:min(room, len(data))])
	if n < len(data) {
		return n, os.ErrDeadlineExceeded
	}
	return n, nil
}

func (c *recordedConn) SetWriteDeadline(time.Time) error { return nil }
func (c *recordedConn) Close() error                     { return nil }
