// Package deployed wires the service for a function of a deployed stack, from its environment.
package deployed

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/deployed/coalesce"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/core"
)

// A Function is what every deployable starts with.
type Function struct {
	*core.Core
	AWS aws.Config
}

// NewCore wires the service's core as a deployed process has it.
func NewCore(backend port.Backend, config core.Config) *core.Core {
	backend.Tables = coalesce.New(backend.Tables)
	return core.New(backend, config)
}

// Main wires the service's core and calls run. If either fails, it logs why and ends the process.
func Main(run func(context.Context, *Function) error) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: lambdaNames})))
	ctx := context.Background()
	f, err := load(ctx)
	if err == nil {
		err = run(ctx, f)
	}
	if err != nil {
		slog.Error("the function can't run", "error", err)
		os.Exit(1)
	}
}

// lambdaNames renames the time to what Lambda's JSON log format calls it.
func lambdaNames(groups []string, attribute slog.Attr) slog.Attr {
	if len(groups) == 0 && attribute.Key == slog.TimeKey {
		attribute.Key = "timestamp"
	}
	return attribute
}

func load(ctx context.Context) (*Function, error) {
	retention, err := core.ParseDuration(os.Getenv(setting.Retention))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Retention, err)
	}
	resources, err := loadBudget()
	if err != nil {
		return nil, err
	}
	config, err := awsbackend.LoadConfig(ctx)
	if err != nil {
		return nil, err
	}
	backend := awsbackend.New(config, awsbackend.ResourcesFromEnv())
	f := &Function{NewCore(backend, core.Config{Retention: retention, Budget: resources}), config}
	return f, f.CheckFormat(ctx)
}

// loadBudget sizes a Lambda by what its runtime says, and the container by what the stack says.
func loadBudget() (*budget.Budget, error) {
	lambdaMiB, err := strconv.ParseInt(os.Getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"), 10, 32)
	if err == nil {
		return budget.ForLambda(lambdaMiB << 20)
	}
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
