// Package firstadmin creates a deployment's first admin, with a key that the stack generated.
package firstadmin

import (
	"context"

	"github.com/eventail-dev/eventail/shared/deployed"
	"github.com/eventail-dev/eventail/shared/deployed/secrets"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

// Ensure reads the secret only if there is no default organization yet.
func Ensure(ctx context.Context, f *deployed.Function) error {
	readSecret := secrets.NewReader(f.AWS)
	return f.Bootstrap(ctx, func(ctx context.Context) (string, error) {
		return readSecret(ctx, setting.AdminSecret)
	})
}
