// Package drain tells a task that its load balancer is draining it.
//
// ECS deregisters a task and waits out the deregistration delay before it sends
// SIGTERM, and by then the load balancer has cut the connections. To say
// server-shutdown first, a task has to notice the deregistration itself.
package drain

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/eventail-dev/eventail/shared/port"
)

const pollInterval = 5 * time.Second

// A Watcher looks for this machine among a target group's targets.
type Watcher struct {
	client    *elb.Client
	group     string
	addresses []string
	logger    *slog.Logger
}

// NewWatcher returns a watcher of the target group with that ARN.
func NewWatcher(config aws.Config, group string, logger *slog.Logger) (*Watcher, error) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this task's addresses: %w", err)
	}
	w := &Watcher{client: elb.NewFromConfig(config), group: group, logger: logger}
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok {
			w.addresses = append(w.addresses, network.IP.String())
		}
	}
	return w, nil
}

// Wait returns true once this task is being drained, or false when ctx ends.
func (w *Watcher) Wait(ctx context.Context) bool {
	// A new task may be given the address of one that is still listed as draining.
	registered := false
	for {
		state, err := w.state(ctx)
		switch {
		case err != nil && ctx.Err() == nil:
			w.logger.Warn("read this task's target health", "error", err)
		case state == types.TargetHealthStateEnumDraining && registered:
			w.logger.Info("this task is being drained")
			return true
		case state != "" && state != types.TargetHealthStateEnumDraining:
			registered = true
		}
		if port.Sleep(ctx, pollInterval) != nil {
			return false
		}
	}
}

// state is empty if this task is not a target.
func (w *Watcher) state(ctx context.Context) (types.TargetHealthStateEnum, error) {
	health, err := w.client.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &w.group})
	if err != nil {
		return "", err
	}
	for _, target := range health.TargetHealthDescriptions {
		if target.Target != nil && target.TargetHealth != nil && slices.Contains(w.addresses, aws.ToString(target.Target.Id)) {
			return target.TargetHealth.State, nil
		}
	}
	return "", nil
}
