package doctor

import (
	"errors"
	"net/http"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

// An explained error knows better than its check where to look.
type explained struct {
	error
	suspect string
}

// suspectFor says where to look for the cause of a check's failure. A refusal that names its cause overrules the check's guess.
func suspectFor(c check, err error) string {
	if known, ok := errors.AsType[explained](err); ok {
		return known.suspect
	}
	refusal, ok := errors.AsType[*eventail.Error](err)
	if !ok {
		return c.suspect
	}
	switch {
	case refusal.Code == "" && refusal.Status < http.StatusInternalServerError:
		return "the proxy or firewall in front of the server, since this answer is not Eventail's"
	case refusal.Reason == "key_expired":
		return `the key's expiry; "eventail keys create" makes another`
	case refusal.Reason == "organization_missing":
		return `--organization and EVENTAIL_ORGANIZATION; "eventail organizations list" shows the ids`
	case refusal.Status == http.StatusUnauthorized:
		return "the API key, and whether a proxy drops the Authorization header"
	case refusal.Status == http.StatusForbidden:
		return `the key's permissions and scope, which "eventail whoami" shows`
	case refusal.Status == http.StatusTooManyRequests:
		return "the load on the server, which asked to try again later"
	}
	return c.suspect
}

// explainRefusedSubscription points at the flag or the limit for which a subscription was not made.
func explainRefusedSubscription(err error) error {
	refusal, ok := errors.AsType[*eventail.Error](err)
	if !ok {
		return err
	}
	switch {
	case refusal.Reason == "type_retired":
		return skipIfCatalogObjects(err)
	case refusal.Reason == "url_not_allowed", refusal.Reason == "url_not_resolved":
		return explained{err, "--webhook-url, which must be public HTTPS, or loopback on a server with --allow-local-webhooks"}
	case refusal.Code == "invalid_request":
		return explained{err, "--webhook-url and --webhook-secret"}
	case refusal.Reason == "limit_reached":
		return explained{err, "how many subscriptions the organization has"}
	}
	return err
}
