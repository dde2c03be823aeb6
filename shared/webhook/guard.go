package webhook

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/problem"
)

const lookupTimeout = 5 * time.Second

// A Resolver looks up a host's addresses. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Dialer connects to an address. *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// A Guard keeps webhooks away from everything but the public internet.
type Guard struct {
	Resolver Resolver
	Dialer   Dialer
	// AllowLoopback also allows this machine, by HTTP or HTTPS.
	AllowLoopback bool
}

// SystemGuard uses the machine's resolver and network.
func SystemGuard() Guard { return Guard{Resolver: net.DefaultResolver, Dialer: new(net.Dialer)} }

// The message names no address, which would map the inside of the network for a caller.
var errNotPublic = errors.New("the host is not a public address, or does not resolve to public addresses only")

// Check returns a problem unless a subscription may have that URL.
func (g Guard) Check(ctx context.Context, rawURL string) error {
	target, err := ParseURL(rawURL)
	if err == nil {
		err = g.checkURL(target)
	}
	if err == nil {
		_, err = g.resolve(ctx, target.Hostname())
	}
	if lookup, ok := errors.AsType[*stageError](err); ok && lookup.stage == StageDNS && !isNoSuchHost(err) {
		return problem.New(problem.CodeUnavailable, "url_not_resolved", "url: its host could not be looked up just now; try again").Because(err)
	}
	if err != nil {
		return problem.New(problem.CodeInvalid, "url_not_allowed", "url: %v", err)
	}
	return nil
}

// checkURL applies the rules that need no lookup.
func (g Guard) checkURL(target *url.URL) error {
	if target.User != nil {
		return errors.New("must hold no credentials")
	}
	if isOldIPv4(target.Hostname()) {
		return errors.New("its host ends in a number, so it must be an IPv4 address of four decimal numbers")
	}
	if target.Scheme == "https" || g.AllowLoopback && isLoopbackHost(target.Hostname()) {
		return nil
	}
	return errors.New("must be HTTPS")
}

// resolve returns a host's addresses if every one of them is allowed.
func (g Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	addresses, err := g.lookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
		if !isPublic(addresses[i]) && (!g.AllowLoopback || !addresses[i].IsLoopback()) {
			return nil, errNotPublic
		}
	}
	return addresses, nil
}

// lookUp takes a host as readURL spells it.
func (g Guard) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	name := strings.TrimSuffix(host, ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}, nil
	}
	if isLocalhost(name) {
		return loopbackAddresses(), nil
	}
	if !isPublicName(name) {
		return nil, errNotPublic
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := g.Resolver.LookupNetIP(ctx, "ip", name)
	if err == nil && len(addresses) == 0 {
		err = &net.DNSError{IsNotFound: true}
	}
	if err != nil {
		return nil, &stageError{StageDNS, lookupError{err}}
	}
	return slices.Clone(addresses), nil
}

// dial connects to an address that it has just checked, so a name can't change between the two.
func (g Guard) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	return dialAny(ctx, g.Dialer, network, addresses, port)
}

// A lookupError leaves out the resolver's text, which holds the name server's address.
type lookupError struct{ error }

func (e lookupError) Unwrap() error { return e.error }

func (e lookupError) Error() string {
	if isNoSuchHost(e.error) {
		return "no such host"
	}
	return "the host could not be looked up"
}

func isNoSuchHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}
