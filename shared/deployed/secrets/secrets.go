// Package secrets reads the secrets that the stack generated. It is apart from
// package deployed, so that only the programs that need Secrets Manager link its client.
package secrets

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// A Reader returns the secret that an environment variable names.
type Reader func(ctx context.Context, variable string) (string, error)

// NewReader reads from Secrets Manager.
func NewReader(config aws.Config) Reader {
	return func(ctx context.Context, variable string) (string, error) {
		id := os.Getenv(variable)
		if id == "" {
			return "", fmt.Errorf("environment variable %s is not set, or empty", variable)
		}
		secret, err := secretsmanager.NewFromConfig(config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
		if err != nil {
			return "", err
		}
		return aws.ToString(secret.SecretString), nil
	}
}
