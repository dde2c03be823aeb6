package api

import (
	"bytes"
	"io"
	"net"
	"net/http/httputil"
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

type recordedConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *recordedConn) Write(data []byte) (int, error)   { return c.written.Write(data) }
func (c *recordedConn) SetWriteDeadline(time.Time) error { return nil }
func (c *recordedConn) Close() error                     { return nil }
