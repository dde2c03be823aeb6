package client

import (
	"context"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/service/core"
)

func newAccessTokens() *cobra.Command {
	return group("access-tokens", "Manage the short-lived tokens that open the portal",
		"  eventail access-tokens create --organization acme",
		newCreateAccessToken(),
		connected(&cobra.Command{Use: "revoke ID", Short: "End an access token"}, revokeAccessToken),
		connected(&cobra.Command{Use: "revoke-all", Short: "End all of the organization's access tokens that you may end"}, revokeAccessTokens),
	)
}

func newCreateAccessToken() *cobra.Command {
	var (
		settings           eventail.AccessTokenSettings
		principal, expires string
	)
	command := &cobra.Command{
		Use:     "create",
		Short:   "Create an access token and its link to the portal, which are shown once",
		Example: "  eventail access-tokens create --organization acme --expires 15m --read-only",
	}
	flags := command.Flags()
	flags.StringVar(&principal, "principal", "", "for the principal with this `id` (default your own, or with --organization its admin)")
	flags.StringVar(&expires, "expires", "", "end it after this `duration`, up to 7d (default 1h)")
	flags.BoolVar(&settings.ReadOnly, "read-only", false, "let it see subscriptions, and not change them")
	return connected(command, func(ctx context.Context, s session, _ []string) (err error) {
		settings.PrincipalID = ifGiven(command, "principal", principal)
		if expires != "" {
			settings.ExpiresIn, err = core.ParseDuration(expires)
			if err != nil {
				return usage.Errorf("--expires: %w", err)
			}
		}
		return s.record(s.AccessTokens.Create(ctx, settings))
	})
}

func revokeAccessToken(ctx context.Context, s session, args []string) error {
	if err := s.AccessTokens.Revoke(ctx, args[0]); err != nil {
		return err
	}
	return s.Result(fields{"id": args[0], "revoked": true}, "Revoked %s.", args[0])
}

func revokeAccessTokens(ctx context.Context, s session, _ []string) error {
	if err := s.AccessTokens.RevokeAll(ctx); err != nil {
		return err
	}
	return s.Result(fields{"revoked": true}, "Revoked the access tokens.")
}

func newStreamToken() *cobra.Command {
	var filter eventail.Filter
	command := connected(&cobra.Command{
		Use:     "stream-token",
		Short:   "Create a token with which a browser opens one stream",
		Long:    "Create a token with which a browser opens one stream. That stream sends nothing outside the filters given.",
		Example: "  eventail stream-token --organization acme --execution exe_81",
	}, func(ctx context.Context, s session, _ []string) error {
		if reflect.ValueOf(filter).IsZero() {
			return s.record(s.Events.StreamToken(ctx))
		}
		return s.record(s.Events.StreamTokenFor(ctx, filter))
	})
	addFilterFlags(command, &filter)
	return command
}
