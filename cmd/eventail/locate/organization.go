package locate

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
)

// OrganizationFlag is the name of the flag that [AddOrganizationFlag] adds.
const OrganizationFlag = "organization"

const organizationVariable = "EVENTAIL_ORGANIZATION"

// AddOrganizationFlag gives --organization to a command that talks to a server.
func AddOrganizationFlag(command *cobra.Command) {
	command.Flags().String(OrganizationFlag, "", "act in the organization with this `id`; "+organizationVariable+" sets the default")
}

// Organization returns the one that the command's flag names, or else the environment, and "" only if neither does.
// An empty one is a script's unset variable, which must not send a tenant's events or erasure to the platform.
func Organization(command *cobra.Command) (string, error) {
	source := organizationVariable
	id, isSet := os.LookupEnv(organizationVariable)
	if flag := command.Flag(OrganizationFlag); flag != nil && flag.Changed {
		source, id, isSet = "--"+flag.Name, flag.Value.String(), true
	}
	id = strings.TrimSpace(id)
	if isSet && id == "" {
		return "", usage.Errorf("%s is empty", source)
	}
	return id, nil
}
