package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newTemplateBuildsCommand(app *app) *cobra.Command {
	table := listing[engine.Build]{
		header: []string{"BUILD", "TEMPLATE", "STATE", "DIGEST", "TOOK", "CREATED"},
		row: func(b engine.Build) []string {
			var digest, took string
			if b.Digest != nil {
				digest = describe.Digest(*b.Digest)
			}
			if b.EndedAt != nil {
				took = b.EndedAt.Sub(b.CreatedAt).Round(time.Second).String()
			}
			return []string{string(b.ID), b.Template, string(b.State), digest, took, age(b.CreatedAt)}
		},
		empty: "No builds. `space template build -t NAME` makes one.",
	}
	return table.command(app, (*client.Client).Builds, "their ids", &cobra.Command{
		Use:     "builds",
		Short:   "List builds, pulls and imports, newest first",
		Example: "  space template builds",
	})
}

func newTemplateLogsCommand(app *app) *cobra.Command {
	var follow, asJSON bool
	cmd := &cobra.Command{
		Use:   "logs BUILD|TEMPLATE",
		Short: "Print the log of a build, or of a template's last build",
		Example: `  space template logs app
  space template logs -f "$(space template builds -q | head -1)"`,
		ValidArgsFunction: app.completeTemplates(false),
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			id, err := findBuild(ctx, api, args[0])
			if err != nil {
				return err
			}
			view := buildview.Lines(app.Out)
			defer view.Close()
			for event, err := range api.BuildEvents(ctx, id, follow) {
				switch {
				case err != nil:
					return err
				case asJSON:
					if err := app.JSONLine(event); err != nil {
						return err
					}
				case event.Build != nil:
					view.Close()
					view.Show(engine.BuildEvent{Type: engine.BuildNotice, Text: buildview.Outcome(*event.Build)})
				default:
					view.Show(event)
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "follow the log until the build ends")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// findBuild takes a build's id with its prefix, a template for its last build, or the digest that a build made.
func findBuild(ctx context.Context, api *client.Client, ref string) (engine.BuildID, error) {
	if id, err := engine.ParseBuildID(ref); err == nil {
		return id, nil
	}
	builds, err := api.Builds(ctx)
	if err != nil {
		return "", err
	}
	wanted, _ := engine.ParseTemplateRef(ref) // the zero value matches no build
	digest := wanted.DigestPrefix
	if bare, isDigest := wanted.BareDigest(); isDigest {
		digest = bare
	}
	pattern, _ := engine.ParseIDPattern(engine.BuildIDPrefix, ref)
	var matches []engine.BuildID
	for _, build := range builds {
		made, err := engine.ParseTemplateRef(build.Template)
		byDigest := digest != "" && build.Digest != nil && strings.HasPrefix(string(*build.Digest), digest)
		if byDigest || (err == nil && made == wanted) {
			return build.ID, nil
		}
		if !pattern.Bare && pattern.Matches(string(build.ID)) {
			matches = append(matches, build.ID)
		}
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("there is no build of %.200q: `space template builds` lists them", ref)
	case 1:
		return matches[0], nil
	default:
		return "", fmt.Errorf("%d builds match %q: `space template builds` lists them", len(matches), ref)
	}
}
