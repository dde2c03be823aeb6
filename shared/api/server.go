package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/sse"
)

// How long a client may take.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 20 * time.Second
	answerTimeout  = 60 * time.Second
	// idleTimeout is longer than a load balancer's, so that it is the one to close.
	idleTimeout = 2 * time.Minute
)

// How long a stop waits.
const (
	streamGrace  = 2 * time.Second
	requestGrace = 6 * time.Second
)

// Serve answers on listener until ctx ends. Then it sends server-shutdown to
// the hub's streams, ends long polls, and lets the requests in flight finish.
func Serve(ctx context.Context, listener net.Listener, s *service.Service, hub *sse.Hub) error {
	bounded := newBoundedListener(ctx, listener, s.Budget)
	server := &http.Server{
		ConnState:         bounded.connState,
		ConnContext:       bounded.connContext,
		Handler:           newAPI(ctx, s, hub),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      answerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(bounded) }()
	var err error
	select {
	case err = <-failed:
		err = fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}

	streams, cancelStreams := context.WithTimeout(context.WithoutCancel(ctx), streamGrace)
	defer cancelStreams()
	requests, cancelRequests := context.WithTimeout(context.WithoutCancel(ctx), requestGrace)
	defer cancelRequests()
	hub.Shutdown(streams)
	if server.Shutdown(requests) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}
