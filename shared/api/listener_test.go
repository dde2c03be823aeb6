package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

// A pipeListener connects clients in memory, and counts the descriptors that the server would have open.
type pipeListener struct {
	net.Listener
	queue      chan net.Conn
	closed     chan struct{}
	open, peak atomic.Int64
}

type countedConn struct {
	net.Conn
	listener *pipeListener
	closed   atomic.Bool
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.listener.open.Add(-1)
	}
	return c.Conn.Close()
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.queue:
		l.peak.Store(max(l.peak.Load(), l.open.Add(1)))
		time.Sleep(time.Millisecond) // which lets the server close what it has refused
		return &countedConn{Conn: conn, listener: l}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (l *pipeListener) dial(ctx context.Context) net.Conn {
	client, server := net.Pipe()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	l.queue <- server
	return client
}

// get returns the status of the answer, or 0 if there is none.
func get(conn net.Conn, key, target string) int {
	_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: eventail\r\nAuthorization: Bearer %s\r\n\r\n", target, key)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer func() { _ = answer.Body.Close() }()
	_, _ = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode
}

func TestOneCustomersConnectionsLeaveRoomForANeighbour(t *testing.T) {
	const room, clients = 40, 100
	const noisy = servicetest.AdminKey
	for name, client := range map[string]func(net.Conn){
		"idle":   func(conn net.Conn) { get(conn, noisy, "/v1/principals") },
		"silent": func(net.Conn) {},
		"never idle for long": func(conn net.Conn) {
			for get(conn, noisy, "/v1/principals") != 0 {
				time.Sleep(minIdleTime / 2)
			}
		},
		"long polls": func(conn net.Conn) { get(conn, noisy, "/v1/events?wait=20") },
		"streams":    func(conn net.Conn) { get(conn, noisy, "/v1/streams/events") },
		"slow headers": func(conn net.Conn) {
			_, _ = io.WriteString(conn, "GET /v1/events HTTP/1.1\r\n")
		},
		"slow bodies": func(conn net.Conn) {
			_, _ = io.WriteString(conn, "POST /v1/events HTTP/1.1\r\nHost: eventail\r\nAuthorization: Bearer "+noisy+"\r\nContent-Length: 9\r\n\r\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				resources := budget.Default()
				resources.Clients = budget.NewPool(room, 0.875)
				f := servicetest.New(t, service.Config{Budget: resources})
				neighbour := servicetest.Must(f.Directory.CreateOrganization(t.Context(), f.Admin, "neighbour"))(t)
				listener := &pipeListener{queue: make(chan net.Conn, clients+1), closed: make(chan struct{})}
				ctx, stop := context.WithCancel(t.Context())
				served := make(chan error)
				go func() { served <- Serve(ctx, listener, f.Service, f.NewHub()) }()
				for range clients {
					go client(listener.dial(ctx))
				}
				time.Sleep(5 * time.Second)

				asked := time.Now()
				status := get(listener.dial(ctx), neighbour, "/v1/events")
				if took := time.Since(asked); status != http.StatusOK || took > minIdleTime {
					t.Errorf("the neighbour got %d after %s", status, took)
				}
				// One more waits in Accept for room.
				if peak := listener.peak.Load(); peak > room+spareConns+1 {
					t.Errorf("%d connections were open at once, where there is room for %d", peak, room)
				}
				stop()
				servicetest.Check(t, <-served)
				time.Sleep(time.Second) // lets the clients end
			})
		})
	}
}
