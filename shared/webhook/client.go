package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eventail-dev/eventail/shared/lru"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// maxIdleConns is for both transports together, and the fallback has a ninth of it.
	maxIdleConns    = 576
	fallbackDivisor = 9

	maxFallbackHosts = 1024
	fallbackPeriod   = 10 * time.Minute

	// A connection that is silent is given up while Timeout still leaves time for another.
	handshakeTimeout = 5 * time.Second
	pingAfter        = 5 * time.Second
	pingTimeout      = 5 * time.Second
)

// olderCipherSuites are those that curl offers and crypto/tls has, but leaves out by default. RC4 and 3DES stay out.
var olderCipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256,
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA256,
}

// A client gets a message to a receiver in up to three exchanges:
//
//  1. On a connection from the pool.
//  2. On a new connection, if the receiver had closed the first one or refused the request unread.
//  3. On a new fallback connection, if the handshake or HTTP/2 failed.
//
// A receiver may have acted on a request that is written again, which delivery at least once allows.
type client struct {
	// preferred offers HTTP/2 and today's TLS. fallback is for older servers, and for those whose HTTP/2 is broken:
	// it speaks HTTP/1.1, offers older ciphers, and leaves out the post-quantum key share, which some firewalls drop.
	preferred, fallback *http.Transport
	// fallbackUntil spares the hosts that needed the fallback a failure before each request.
	fallbackUntil lru.Cache[string, time.Time]
	clock         port.Clock
	dial          dialFunc

	maxIdle        int64
	open, inFlight atomic.Int64
}

func newClient(dial dialFunc, trust *tls.Config, clock port.Clock) *client {
	c := &client{clock: clock, dial: dial}
	c.fallbackUntil = lru.New[string, time.Time](maxFallbackHosts)

	c.preferred = c.newTransport(trust)
	c.preferred.TLSHandshakeTimeout = handshakeTimeout
	c.preferred.ForceAttemptHTTP2 = true
	c.preferred.HTTP2 = &http.HTTP2Config{
		// Unlike HTTP/1.1, a timeout doesn't close the connection, so without pings a dead one would fail every attempt.
		SendPingTimeout:           pingAfter,
		PingTimeout:               pingTimeout,
		WriteByteTimeout:          Timeout,
		MaxReceiveBufferPerStream: 64 << 10,
	}

	c.fallback = c.newTransport(trust)
	older := c.fallback.TLSClientConfig
	older.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	for _, suite := range tls.CipherSuites() {
		older.CipherSuites = append(older.CipherSuites, suite.ID)
	}
	older.CipherSuites = append(older.CipherSuites, olderCipherSuites...)
	c.limitIdle(maxIdleConns)
	return c
}

func (c *client) newTransport(trust *tls.Config) *http.Transport {
	config := trust.Clone()
	config.MinVersion = tls.VersionTLS12
	// IIS and Apache renegotiate to ask for an optional client certificate, and may do so for each request.
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	return &http.Transport{
		DialContext:            c.connect,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    Timeout,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    128,
		IdleConnTimeout:        50 * time.Second, // under the minute after which load balancers close them
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// post returns the exchange that decides the attempt. The caller must cancel ctx once it is done with the response.
func (c *client) post(ctx context.Context, m message) *exchange {
	c.inFlight.Add(1)
	defer c.inFlight.Add(-1)
	transport := c.preferred
	if until, ok := c.fallbackUntil.Peek(m.target.Host); ok && c.clock.Now().Before(until) {
		transport = c.fallback
	}
	last := exchangeOnPool(ctx, transport, m)
	if ctx.Err() == nil && last.remedy() == useNewConnection {
		last.discard()
		last = exchangeOnNewConnection(ctx, transport, m)
	}
	if ctx.Err() != nil || last.remedy() != useFallback || transport == c.fallback {
		return last
	}
	retried := exchangeOnNewConnection(ctx, c.fallback, m)
	if retried.err == nil && retried.response.StatusCode/100 == 2 {
		c.fallbackUntil.Add(m.target.Host, c.clock.Now().Add(fallbackPeriod))
	}
	// A server that has only HTTP/2 refuses the fallback, which says nothing of why the request failed.
	if retried.err != nil && (last.isHTTP2 || retried.progress < last.progress) {
		return last
	}
	return retried
}

func (c *client) limitIdle(connections int) {
	connections = min(connections, maxIdleConns)
	c.maxIdle = int64(connections)
	c.fallback.MaxIdleConns = max(connections/fallbackDivisor, 1)
	c.preferred.MaxIdleConns = connections - c.fallback.MaxIdleConns
}

func (c *client) closeIdle() {
	c.preferred.CloseIdleConnections()
	c.fallback.CloseIdleConnections()
}

func (c *client) connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	// MaxIdleConns doesn't hold for HTTP/2, which would keep a connection to each host of the last minute.
	if c.open.Load()-c.inFlight.Load() >= c.maxIdle {
		c.closeIdle()
	}
	// net/http lets a dial outlive its request, and a host with many silent addresses would hold a descriptor for minutes.
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := c.dial(ctx, network, hostPort)
	if err != nil {
		return nil, err
	}
	c.open.Add(1)
	return &receiverConn{Conn: conn, closed: sync.OnceFunc(func() { c.open.Add(-1) })}, nil
}

type receiverConn struct {
	net.Conn
	closed func()
}

// Write hides that the receiver has hung up, which Read reports too. The receiver may have answered
// before it read the whole body, and net/http drops that answer if it sees the write fail first.
func (c *receiverConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return len(data), nil
	}
	return n, err
}

func (c *receiverConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
