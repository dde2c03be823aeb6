// Command stream is the container that holds the SSE connections. It can serve every other route too.
package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/drain"
	"github.com/eventail-dev/eventail/shared/deployed/firstadmin"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
)

// afterSignal is the time for dismissing streams after SIGTERM. The rest is for requests to finish.
const afterSignal = setting.StopTime - 10*time.Second

func main() { deployed.ServerMain(loadBudget, run) }

// loadBudget goes by the size that the stack gives the container.
func loadBudget() (*budget.Budget, error) {
	size := os.Getenv(setting.Memory)
	if size == "" {
		return budget.ForProcess(budget.DefaultMemory)
	}
	memory, err := budget.ParseMemory(size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Memory, err)
	}
	return budget.ForProcess(memory)
}

func run(ctx context.Context, f *deployed.Function) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := firstadmin.Ensure(ctx, f); err != nil {
		return err
	}
	// Heartbeats and timeouts find a peer that has gone, and keep-alive would take four system calls for each connection.
	listening := net.ListenConfig{KeepAlive: -1}
	listener, err := listening.Listen(ctx, "tcp", cmp.Or(os.Getenv(setting.Listen), "127.0.0.1:8080"))
	if err != nil {
		return err
	}
	s := service.Around(f.Core)
	hub := s.NewHub()
	if group := os.Getenv(setting.TargetGroup); group != "" {
		watcher, err := drain.NewWatcher(f.AWS, group, f.Logger)
		if err != nil {
			return err
		}
		go func() {
			if watcher.Wait(ctx) {
				hub.Drain(ctx, setting.DismissTime)
			}
		}()
	}
	go func() {
		for port.Sleep(ctx, time.Minute) == nil {
			f.Logger.Info("streams", setting.OpenStreams, hub.Streams())
		}
	}()
	// A task that is stopped with streams still open serves on while it dismisses them.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	context.AfterFunc(ctx, func() {
		hub.Drain(serving, afterSignal)
		stopServing()
	})
	return api.Serve(serving, listener, s, hub)
}
