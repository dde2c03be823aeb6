// Package awsbackend implements the ports on DynamoDB, SQS and KMS.
//
// Every read is strongly consistent. A write reports port.ErrConditionFailed or
// port.ErrBusy only if none of the SDK's attempts at it can have been applied.
// The change stream is in package awsstream, which no Lambda needs to link.
package awsbackend

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// attemptTimeout leaves time for another attempt within an HTTP API's 30 s.
	attemptTimeout = 7 * time.Second
	dialTimeout    = 3 * time.Second
	// idleConnections is for each service. The SDK's own 10 would have a busy
	// process repeat TLS handshakes; a Lambda has 1,024 file descriptors.
	idleConnections = 64
	// parallelRequests bounds the requests in flight for one call of a port.
	parallelRequests = 8
	// partialTries is how often to ask for what a batch call left undone.
	partialTries = 8
)

// LoadConfig reads the SDK's usual settings, and adds timeouts and a connection pool.
func LoadConfig(ctx context.Context) (aws.Config, error) {
	client := awshttp.NewBuildableClient().
		WithTimeout(attemptTimeout).
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = idleConnections })
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return aws.Config{}, fmt.Errorf("load AWS configuration: %w", err)
	}
	return cfg, nil
}

// New returns the backend of one deployment. It makes no request.
func New(cfg aws.Config, resources Resources) port.Backend {
	clock := port.SystemClock{}
	tables := newTables(cfg, resources, clock)
	return port.Backend{
		Tables:  tables,
		Scanner: tables,
		Queues:  newQueues(cfg, resources, clock),
		Sealer:  newSealer(cfg, resources, clock),
		Shared:  true,
	}
}

// inParallel calls do for each chunk, and gives up at the first error.
func inParallel[T any](ctx context.Context, chunks [][]T, do func(context.Context, []T) error) error {
	if len(chunks) == 1 {
		return do(ctx, chunks[0]) // a new goroutine would have to grow its stack for the SDK
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, chunk := range chunks {
		group.Go(func() error { return do(ctx, chunk) })
	}
	return group.Wait()
}
