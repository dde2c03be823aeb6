package client

import (
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/locate"
	"github.com/eventail-dev/eventail/cmd/eventail/typegen"
	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	"github.com/eventail-dev/eventail/shared/catalog"
)

type generateOptions struct{ language, file, out, goPackage string }

func newGenerateTypes() *cobra.Command {
	var o generateOptions
	command := &cobra.Command{
		Use:     "generate",
		Short:   "Write the catalog's event types for an SDK",
		Example: "  eventail types generate --lang go --out events/events.go\n  eventail types generate --lang python --file catalog.json > events.py",
		Args:    cobra.MatchAll(namedArgs, noEmptyFlags),
		RunE:    o.run,
	}
	flags := command.Flags()
	flags.StringVar(&o.language, "lang", "", "the `language`: go, typescript or python")
	flags.StringVar(&o.file, "file", "", "read the catalog from this `file`, with no server")
	flags.StringVarP(&o.out, "out", "o", "", "write to this `file`, and not to standard output")
	flags.StringVar(&o.goPackage, "package", "events", "the Go package's `name`")
	locate.AddOrganizationFlag(command)
	return command
}

func (o *generateOptions) run(command *cobra.Command, _ []string) error {
	write, known := map[string]func(*typegen.Model) ([]byte, error){
		"go":         func(m *typegen.Model) ([]byte, error) { return m.Go(o.goPackage) },
		"typescript": func(m *typegen.Model) ([]byte, error) { return m.TypeScript(), nil },
		"python":     func(m *typegen.Model) ([]byte, error) { return m.Python(), nil },
	}[o.language]
	if !known {
		return usage.Errorf("--lang must be go, typescript or python")
	}
	types, err := o.load(command)
	if err != nil {
		return err
	}
	model, err := typegen.New(types)
	if err != nil {
		return err
	}
	code, err := write(model)
	if err != nil {
		return err
	}
	if o.out == "" {
		_, err = command.OutOrStdout().Write(code)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(o.out), 0o777); err != nil {
		return err
	}
	return os.WriteFile(o.out, code, 0o666)
}

func (o *generateOptions) load(command *cobra.Command) (types []*catalog.Type, err error) {
	ctx := command.Context()
	if o.file != "" {
		types, err = readCatalog(ctx, o.file)
		return append(types, catalog.BuiltIn(time.Time{})...), err
	}
	server, err := locate.Find(command)
	if err != nil {
		return nil, err
	}
	for t, err := range server.Client().EventTypes.List(ctx) {
		if err != nil {
			return nil, err
		}
		if string(t.Schema) == "null" {
			t.Schema = nil
		}
		types = append(types, &catalog.Type{Name: t.Type, Description: t.Description, Status: t.Status, Schema: string(t.Schema)})
	}
	return types, nil
}
