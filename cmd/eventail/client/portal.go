package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

var portalFlags = []string{"name", "logo-url", "color", "frame-origin", "base-url"}

func newPortal() *cobra.Command {
	return group("portal", "Set how the customers' portal looks, and who may frame it",
		"  eventail portal update --name 'Example Pay' --color '#0b5fff' --frame-origin https://app.example.com",
		atHome(&cobra.Command{Use: "show", Short: "Show the portal's settings"}, showPortal),
		newUpdatePortal(),
	)
}

func showPortal(ctx context.Context, s session, _ []string) error {
	return s.record(s.Portal.GetSettings(ctx))
}

func newUpdatePortal() *cobra.Command {
	var (
		given eventail.PortalSettings
		p     precondition
	)
	command := &cobra.Command{
		Use:     "update",
		Short:   "Change the portal's settings",
		Long:    "Change the settings that are given, for every organization. An empty one is cleared.",
		Example: "  eventail portal update --base-url https://hooks.example.com --logo-url ''",
	}
	flags := command.Flags()
	flags.StringVar(&given.Name, "name", "", "your product's `name`")
	flags.StringVar(&given.LogoURL, "logo-url", "", "its logo's `URL`: https:// or data:image/")
	flags.StringVar(&given.Color, "color", "", "its `color`, as #rrggbb")
	flags.StringSliceVar(&given.FrameOrigins, "frame-origin", nil, "all the `origins` that may show the portal in an iframe")
	flags.StringVar(&given.BaseURL, "base-url", "", "the `URL` with which links to the portal begin (default the request's own)")
	p.addIfMatchFlag(command)
	allowEmpty(command, portalFlags...)
	return atHome(command, func(ctx context.Context, s session, _ []string) error {
		if !slices.ContainsFunc(portalFlags, flags.Changed) {
			return usage.Errorf("there is nothing to change: give a setting's flag")
		}
		settings, err := s.Portal.GetSettings(ctx)
		if err != nil {
			return err
		}
		setIfGiven(command, "name", &settings.Name, given.Name)
		setIfGiven(command, "logo-url", &settings.LogoURL, given.LogoURL)
		setIfGiven(command, "color", &settings.Color, given.Color)
		setIfGiven(command, "frame-origin", &settings.FrameOrigins, given.FrameOrigins)
		setIfGiven(command, "base-url", &settings.BaseURL, given.BaseURL)
		// The API replaces them all, which must not undo a change made since they were read.
		p.etag = cmp.Or(p.etag, *s.etag)
		settings, err = ifMatch(s.Portal, p).PutSettings(ctx, settings)
		return s.record(settings, explainRace(err, "nothing was updated"))
	})
}

func setIfGiven[T any](command *cobra.Command, flag string, field *T, value T) {
	if command.Flag(flag).Changed {
		*field = value
	}
}
