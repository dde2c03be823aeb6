package doctor

import (
	"context"
	"errors"
	"fmt"

	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/access"
)

// importCommand lists the type as active and with no schema, whatever the catalog held.
const importCommand = `echo '{"type":"` + eventType + `"}' | eventail types import -`

// catalogObjections are the reasons for which a healthy server's catalog refuses the doctor's type.
var catalogObjections = map[string]string{
	"type_unknown":    "the catalog is strict, and lacks " + eventType,
	"type_retired":    eventType + " is retired",
	"schema_mismatch": eventType + " has a schema that the doctor's data doesn't satisfy",
}

func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*eventail.Error](err); ok {
		return refusal.Reason
	}
	return ""
}

// skipIfCatalogObjects turns the catalog's refusal, which is someone's choice and no fault, into a skip.
func skipIfCatalogObjects(err error) error {
	objection, objects := catalogObjections[reasonOf(err)]
	if !objects {
		return err
	}
	return skipped(fmt.Sprintf("%s\nWith a key that has %s, run: %s", objection, access.ManageEventTypes, importCommand))
}

// addType lists the doctor's type, and leaves alone a definition that someone has made meanwhile.
func (e *exam) addType(ctx context.Context) error {
	definition := eventail.TypeDefinition{Description: `Published by "eventail doctor" to check a deployment.`}
	_, err := e.client.EventTypes.CreateOnly().Put(ctx, eventType, definition)
	if errors.Is(err, eventail.ErrPreconditionFailed) {
		return nil
	}
	if reasonOf(err) == "platform_catalog" {
		return skipped("the platform's catalog is strict, and lacks " + eventType + "\nWith a key of the platform, and in no tenant, run: " + importCommand)
	}
	if err != nil {
		return explained{fmt.Errorf("add %s to the catalog: %w", eventType, err), "the catalog's size, and the state table"}
	}
	e.remark = "Added " + eventType + " to the catalog, which is strict."
	return nil
}
