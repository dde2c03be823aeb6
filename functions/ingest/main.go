// Command ingest is the Lambda that publishes the events in outbox tables and in the ingest queue.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/lambdaedge/ingestedge"
	"github.com/eventail-dev/eventail/shared/service"
)

func main() {
	deployed.Main(func(_ context.Context, f *deployed.Function) (err error) {
		handler := ingestedge.Handler{Ingest: service.Around(f.Core).Ingest.Ingest, Logger: f.Logger}
		handler.Outboxes, err = ingest.ParseSources(os.Getenv(setting.Outboxes))
		if err != nil {
			return fmt.Errorf("%s: %w", setting.Outboxes, err)
		}
		handler.Queue, err = ingest.ParsePrincipal(os.Getenv(setting.IngestPrincipal))
		if err != nil {
			return fmt.Errorf("%s: %w", setting.IngestPrincipal, err)
		}
		lambda.Start(handler.Handle)
		return nil
	})
}
