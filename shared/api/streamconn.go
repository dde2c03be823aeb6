package api

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/sse"
)

// lastChunkTimeout is short, because the stream is over and the chunk only says that nothing was cut off.
const lastChunkTimeout = 100 * time.Millisecond

const maxCopiedChunk = 4 << 10

var (
	crlf         = []byte("\r\n")
	chunkBuffers = sync.Pool{New: func() any { return new([maxCopiedChunk]byte) }}
)

// takeOver takes the connection from net/http, whose buffers and goroutines would be most of an idle stream's memory.
//
// The body is chunked, since CloudFront documents streaming for no other body of unknown length.
// HTTP/1.0, which nginx speaks by default, has no chunks: there the body ends when the connection closes.
func (c *call) takeOver() (sse.Conn, error) {
	chunked := c.request.ProtoAtLeast(1, 1)
	header := c.writer.Header()
	header.Set("Content-Type", eventStream)
	header.Set("Cache-Control", "no-cache, no-store")
	header.Set("Connection", "close")
	header.Set("X-Accel-Buffering", "no") // or nginx would hold frames back
	if chunked {
		header.Set("Transfer-Encoding", "chunked")
	}
	head := bytes.NewBufferString("HTTP/1.1 200 OK\r\n")
	if err := header.Write(head); err != nil {
		return nil, err
	}
	conn, _, err := http.NewResponseController(c.writer).Hijack()
	if err != nil {
		return nil, fmt.Errorf("take over connection: %w", err)
	}
	_, _ = conn.Write(append(head.Bytes(), crlf...)) // if the client has gone, the first frame finds out
	if chunked {
		return &chunkedConn{Conn: conn}, nil
	}
	return conn, nil
}

// A chunkedConn sends each write as a chunk (RFC 9112, section 7.1). It does so with one
// system call, where httputil's chunked writer would need three.
type chunkedConn struct {
	net.Conn
	// broken says that a chunk was left unfinished.
	broken bool
}

func (c *chunkedConn) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil // an empty chunk would end the body
	}
	if err := writeChunk(c.Conn, data); err != nil {
		c.broken = true
		return 0, err
	}
	return len(data), nil
}

// writeChunk copies a small chunk together, since a connection keeps a vector for good once it has
// used writev. It doesn't copy a large one, which a stalled client would then hold twice.
func writeChunk(conn net.Conn, data []byte) error {
	buffer := chunkBuffers.Get().(*[maxCopiedChunk]byte)
	defer chunkBuffers.Put(buffer)
	sizeLine := append(strconv.AppendInt(buffer[:0], int64(len(data)), 16), crlf...)
	if len(sizeLine)+len(data)+len(crlf) > len(buffer) {
		_, err := (&net.Buffers{sizeLine, data, crlf}).WriteTo(conn)
		return err
	}
	_, err := conn.Write(append(append(sizeLine, data...), crlf...))
	return err
}

func (c *chunkedConn) Close() error {
	if !c.broken && c.SetWriteDeadline(time.Now().Add(lastChunkTimeout)) == nil {
		_, _ = io.WriteString(c.Conn, "0\r\n\r\n") // fails only if the client has gone or stalled
	}
	return c.Conn.Close()
}
