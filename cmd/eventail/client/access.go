package client

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/output"
	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

var principalTable = output.Table[eventail.Principal]{
	Header: []string{"ID", "PERMISSIONS", "NAMESPACE", "NAMESPACE PREFIX"},
	Row: func(p eventail.Principal) []string {
		return []string{p.ID, strings.Join(p.Permissions, ","), p.Namespace, p.NamespacePrefix}
	},
	Empty: "No principals.",
}

var keyTable = output.Table[eventail.Key]{
	Header: []string{"ID", "CREATED", "EXPIRES", "LAST USED", "LAST FOUR", "LABEL"},
	Row: func(k eventail.Key) []string {
		return []string{k.ID, output.Time(k.CreatedAt), output.Time(k.ExpiresAt), output.Time(k.LastUsedAt), k.LastFour, output.Shorten(k.Label, dataWidth)}
	},
	Empty: "No keys.",
}

func newWhoami() *cobra.Command {
	return connected(&cobra.Command{Use: "whoami", Short: "Show the server and the principal in use"},
		func(ctx context.Context, s session, _ []string) error {
			identity, err := s.Me(ctx)
			return s.record(struct {
				URL string `json:"url"`
				eventail.Identity
			}{s.server.URL, identity}, err)
		})
}

func newPrincipals() *cobra.Command {
	return group("principals", "Manage principals and their permissions",
		"  eventail principals put portal --permission 'events:read,workflows:*' --namespace-prefix acme/prod/",
		connected(&cobra.Command{Use: "list", Short: "List principals"}, listPrincipals),
		connected(&cobra.Command{Use: "show ID", Short: "Show a principal"}, showPrincipal),
		newPutPrincipal(),
		withIfMatch(&cobra.Command{Use: "delete ID", Short: "Delete a principal, revoke its keys and disable its subscriptions"}, deletePrincipal),
	)
}

func listPrincipals(ctx context.Context, s session, _ []string) error {
	return principalTable.Print(s.Printer, s.Principals.List(ctx))
}

func showPrincipal(ctx context.Context, s session, args []string) error {
	return s.record(s.Principals.Get(ctx, args[0]))
}

func newPutPrincipal() *cobra.Command {
	var (
		grant  eventail.Grant
		limits eventail.LimitsChange
		p      precondition
	)
	command := connected(&cobra.Command{
		Use:     "put ID",
		Short:   "Create a principal, or replace its permissions and scope",
		Long:    "Create a principal, or replace its permissions and scope. A limit that isn't given stays as it is.",
		Example: "  eventail principals put issuer --permission events:publish --namespace acme/prod/certs",
	}, func(ctx context.Context, s session, args []string) error {
		return s.record(conditionalPut(s.Principals, p).PutWithLimits(ctx, args[0], grant, limits))
	})
	p.addPutFlags(command)
	addLimitFlags(command, &limits)
	flags := command.Flags()
	flags.StringSliceVarP(&grant.Permissions, "permission", "p", nil, "its `permissions`, such as events:publish, events:read, workflows:* or subscriptions:manage")
	flags.StringVar(&grant.Namespace, "namespace", "", "confine it to this `namespace`")
	flags.StringVar(&grant.NamespacePrefix, "namespace-prefix", "", "confine it to namespaces that start with this `prefix`")
	allowEmpty(command, "permission")
	require(command, "permission")
	command.MarkFlagsMutuallyExclusive("namespace", "namespace-prefix")
	return command
}

func deletePrincipal(ctx context.Context, s session, args []string, p precondition) error {
	if err := ifMatch(s.Principals, p).Delete(ctx, args[0]); err != nil {
		return err
	}
	return s.Result(fields{"id": args[0], "deleted": true}, "Deleted %s.", args[0])
}

func newKeys() *cobra.Command {
	return group("keys", "Manage a principal's API keys", "  eventail keys create portal",
		connected(&cobra.Command{Use: "list PRINCIPAL", Short: "List keys"}, listKeys),
		newCreateKey(),
		connected(&cobra.Command{Use: "revoke PRINCIPAL KEY_ID", Short: "Revoke a key"}, revokeKey),
	)
}

func listKeys(ctx context.Context, s session, args []string) error {
	return keyTable.Print(s.Printer, s.Keys.List(ctx, args[0]))
}

func newCreateKey() *cobra.Command {
	var (
		settings eventail.KeySettings
		expires  string
	)
	command := connected(&cobra.Command{
		Use:     "create PRINCIPAL",
		Short:   "Create a key, which is shown once",
		Example: "  eventail keys create portal --label staging --expires 90d",
	}, func(ctx context.Context, s session, args []string) error {
		if expires != "" {
			expiresAt, err := usage.FutureTime("expires", expires, time.Now())
			if err != nil {
				return err
			}
			settings.ExpiresAt = &expiresAt
		}
		return s.record(s.Keys.CreateWith(ctx, args[0], settings))
	})
	command.Flags().StringVar(&settings.Label, "label", "", "a `text` that says what it is for")
	command.Flags().StringVar(&expires, "expires", "", "end it at this `time`, or this long from now, such as 90d (default never)")
	return command
}

func revokeKey(ctx context.Context, s session, args []string) error {
	if err := s.Keys.Revoke(ctx, args[0], args[1]); err != nil {
		return err
	}
	return s.Result(fields{"id": args[1], "revoked": true}, "Revoked %s.", args[1])
}
