package client

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/catalogfile"
	"github.com/eventail-dev/eventail/cmd/eventail/output"
	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/catalog"
)

var typeTable = output.Table[eventail.EventType]{
	Header: []string{"TYPE", "STATUS", "SCHEMA", "DESCRIPTION"},
	Row: func(t eventail.EventType) []string {
		schema := "yes"
		if t.BuiltIn {
			schema = "built in"
		} else if string(t.Schema) == "null" {
			schema = ""
		}
		status := t.Status
		if t.Internal {
			status += ", internal"
		}
		return []string{t.Type, status, schema, output.Shorten(t.Description, 80)}
	},
}

// CatalogCommands manage event types.
func CatalogCommands() []*cobra.Command {
	return []*cobra.Command{group("types", "Manage event types and their schemas, and generate code from them",
		"  eventail types import events/catalog.json\n  eventail types generate --lang typescript --out events.ts",
		connected(&cobra.Command{Use: "list", Short: "List event types"}, listTypes),
		connected(&cobra.Command{Use: "show TYPE", Short: "Show an event type and its schema"}, showType),
		newImportTypes(),
		newGenerateTypes(),
		newStrictTypes(),
	)}
}

func listTypes(ctx context.Context, s session, _ []string) error {
	return typeTable.Print(s.Printer, s.EventTypes.List(ctx))
}

func showType(ctx context.Context, s session, args []string) error {
	eventType, err := s.EventTypes.Get(ctx, args[0])
	if err != nil || !s.JSON {
		return s.record(eventType, err)
	}
	// The JSON is a catalog file, in which an unknown field is refused.
	if *s.etag != "" {
		s.Note("ETag: %s", *s.etag)
	}
	return s.Record(eventType)
}

func newImportTypes() *cobra.Command {
	var p precondition
	command := connected(&cobra.Command{
		Use:   "import FILE",
		Short: "Add or replace the event types in a file, or in standard input for -",
		Long: `Add or replace the event types in a file, or in standard input for -.

The whole file is checked first. Types that it doesn't name stay as they are.
--if-match is for a file of one type, and --create-only stops at the first type that exists.`,
	}, func(ctx context.Context, s session, args []string) error { return importTypes(ctx, s, args[0], p) })
	p.addPutFlags(command)
	command.ValidArgsFunction = nil // completes files
	return command
}

func importTypes(ctx context.Context, s session, file string, p precondition) error {
	types, err := readCatalog(ctx, file)
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	if p.etag != "" && len(types) != 1 {
		return usage.Errorf("--if-match needs a file of one type, and this has %d", len(types))
	}
	for i, t := range types {
		definition := eventail.TypeDefinition{Description: t.Description, Status: t.Status, Schema: []byte(t.Schema), Internal: t.Internal}
		if t.Example != "" {
			definition.Example = []byte(t.Example)
		}
		if _, err := conditionalPut(s.EventTypes, p).Put(ctx, t.Name, definition); err != nil {
			return fmt.Errorf("%d of %d types were imported: %s: %w", i, len(types), t.Name, err)
		}
	}
	if len(types) == 1 {
		return s.Result(fields{"imported": 1}, "Imported 1 event type.")
	}
	return s.Result(fields{"imported": len(types)}, "Imported %d event types.", len(types))
}

func readCatalog(ctx context.Context, name string) ([]*catalog.Type, error) {
	file, _, err := open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return catalogfile.Read(file)
}

func newStrictTypes() *cobra.Command {
	command := withIfMatch(&cobra.Command{
		Use: "strict [on|off]", Short: "Show or set whether types that the catalog doesn't list are refused",
		ValidArgs: []string{"on", "off"}, Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}, func(ctx context.Context, s session, args []string, p precondition) error {
		if len(args) == 0 && p.etag != "" {
			return usage.Errorf("--if-match needs on or off")
		}
		if len(args) == 0 {
			return s.record(s.Organizations.Current(ctx))
		}
		return s.record(ifMatch(s.Organizations, p).Update(ctx, eventail.OrganizationSettings{StrictEventTypes: new(args[0] == "on")}))
	})
	command.ValidArgsFunction = nil // completes ValidArgs
	return command
}
