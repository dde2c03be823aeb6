// Command sweep is the Lambda that queues the retries that are about to be due, and works on erasures. It runs each minute.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/sweep"
)

func main() {
	deployed.Main(func(_ context.Context, f *deployed.Function) error {
		function, err := sweep.New(f)
		if err != nil {
			return err
		}
		lambda.Start(function.Handle)
		return nil
	})
}
