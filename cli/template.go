package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newTemplateCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:   "template",
		Short: "Manage templates, the images that sandboxes start from",
		Example: `  space template build -t app
  space template pull python:3.13-slim
  space template ls`,
	}, newTemplateBuildCommand(app), newTemplatePullCommand(app), newTemplatePushCommand(app),
		newTemplateImportCommand(app), newTemplateExportCommand(app),
		newTemplateLsCommand(app), newTemplateInspectCommand(app), newTemplateTagCommand(app), newTemplateRmCommand(app),
		newTemplateBuildsCommand(app), newTemplateLogsCommand(app), newTemplateDebugCommand(app))
}

func newTemplateLsCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List templates",
		Example: "  space template ls",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			return runTemplateLs(ctx, app, api, form)
		}),
	}
	form.addTo(cmd, "their names and tags")
	return cmd
}

func runTemplateLs(ctx context.Context, app *app, api *client.Client, form listFlags) error {
	tags, err := api.Templates(ctx)
	if err != nil {
		return err
	}
	err = listing[engine.Template]{
		header: []string{"TEMPLATE", "DIGEST", "SIZE", "CREATED"},
		row: func(t engine.Template) []string {
			return []string{t.Name + ":" + t.Tag, describe.Digest(t.Digest), describe.Bytes(t.Manifest.StoredSize()), age(t.CreatedAt)}
		},
		empty: "No templates. `space up` adds base.",
	}.print(app, form, tags)
	unbuilt := describe.UnbuiltStock(tags)
	if len(unbuilt) > 0 && !form.quiet && !form.json {
		app.Noticef("Built on first use: %s.", strings.Join(unbuilt, ", "))
	}
	return err
}

func newTemplateInspectCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect TEMPLATE",
		Short:   "Describe a template in JSON",
		Example: "  space template inspect base | jq .digest",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			template, err := api.Template(ctx, args[0])
			if err != nil {
				return err
			}
			return app.JSON(template)
		}),
	}
	acceptJSONFlag(cmd)
	return cmd
}

func newTemplateTagCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tag TEMPLATE NAME[:TAG]",
		Short: "Give a template's release another name or tag",
		Example: `  space template tag app app:stable
  space template tag app@sha256:4f1c09d2a7b3 app`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			template, err := api.TagTemplate(ctx, args[0], args[1])
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.JSON(template)
			}
			app.Noticef("%s:%s now points to %s.", template.Name, template.Tag, describe.Digest(template.Digest))
			return nil
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newTemplateRmCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "rm TEMPLATE...",
		Aliases: []string{"remove", "delete"},
		Short:   "Remove templates' tags",
		Long: `Remove templates' tags and their warm pools. Existing sandboxes are not affected. space prune frees the disk
space once nothing needs it.`,
		Example: "  space template rm app:v1 app:v2",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return app.removeEach(ctx, args, func(api *client.Client, ref string) error { return api.RemoveTemplate(ctx, ref) })
		},
	}
}
