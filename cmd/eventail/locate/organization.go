package locate

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
)

const (
	organizationFlag     = "organization"
	organizationVariable = "EVENTAIL_ORGANIZATION"
)

// AddOrganizationFlag gives --organization to a command that talks to a server.
func AddOrganizationFlag(command *cobra.Command) {
	command.Flags().String(organizationFlag, "", "act in the organization with this `id`; "+organizationVariable+" sets the default")
}

// organization returns "" only if none was asked for. An empty one is a script's unset variable,
// which must not send a tenant's events or erasure to the platform.
func organization(command *cobra.Command) (string, error) {
	source := organizationVariable
	id, isSet := os.LookupEnv(organizationVariable)
	if flag := command.Flag(organizationFlag); flag.Changed {
		source, id, isSet = "--"+organizationFlag, flag.Value.String(), true
	}
	id = strings.TrimSpace(id)
	if isSet && id == "" {
		return "", usage.Errorf("%s is empty", source)
	}
	return id, nil
}
