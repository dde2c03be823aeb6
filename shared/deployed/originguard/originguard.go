// Package originguard closes the HTTP API's own URL, which would be a way
// around a web ACL on the distribution. An HTTP API has no resource policy, so
// CloudFront adds a secret to each request, and the function refuses any without it.
package originguard

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/api"
	"github.com/eventail-dev/eventail/shared/deployed/secrets"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
	"github.com/eventail-dev/eventail/shared/problem"
)

// minSecretLength rules out an empty secret, which a request without the header would match.
const minSecretLength = 32

var refusal = &api.ErrorAnswer{Problem: api.Problem{
	Code:    problem.CodeForbidden,
	Message: "this URL is closed; use the service's base URL",
	Details: api.ProblemDetails{Reason: "url_closed"},
}}

// Wrap guards handler if the environment names a secret. Only a variable that
// is not set leaves the URL open: an empty one is an error.
func Wrap(ctx context.Context, handler http.Handler, readSecret secrets.Reader) (http.Handler, error) {
	if _, closed := os.LookupEnv(setting.OriginSecret); !closed {
		return handler, nil
	}
	secret, err := readSecret(ctx, setting.OriginSecret)
	if err != nil {
		return nil, fmt.Errorf("close the API's own URL: %w", err)
	}
	if len(secret) < minSecretLength {
		return nil, fmt.Errorf("the secret that %s names has fewer than %d characters", setting.OriginSecret, minSecretLength)
	}
	return guard{next: handler, digest: sha256.Sum256([]byte(secret))}, nil
}

type guard struct {
	next http.Handler
	// digest is compared in the secret's place, so that the time taken doesn't even tell its length.
	digest [sha256.Size]byte
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	presented := sha256.Sum256([]byte(r.Header.Get(setting.OriginHeader)))
	if subtle.ConstantTimeCompare(presented[:], g.digest[:]) != 1 {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(refusal.GetStatus())
		_ = json.MarshalWrite(w, refusal) // fails only if the client has gone
		return
	}
	// Nothing further in can then log the secret, or echo it.
	r.Header.Del(setting.OriginHeader)
	g.next.ServeHTTP(w, r)
}
