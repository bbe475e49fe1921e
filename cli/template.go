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
	}, newTemplateBuildCommand(app), newTemplatePullCommand(app), newTemplateImportCommand(app), newTemplateExportCommand(app),
		newTemplateLsCommand(app), newTemplateInspectCommand(app), newTemplateTagCommand(app), newTemplateRmCommand(app),
		newTemplateBuildsCommand(app), newTemplateLogsCommand(app))
}

func newTemplateLsCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List templates",
		Example: "  space template ls",
		Args:    takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runTemplateLs(cmd.Context(), app, form) },
	}
	form.addTo(cmd, "their names and tags")
	return cmd
}

func runTemplateLs(ctx context.Context, app *app, form listFlags) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	tags, err := api.Templates(ctx)
	if err != nil {
		return err
	}
	err = listing[engine.Template]{
		header: []string{"TEMPLATE", "DIGEST", "SIZE", "CREATED"},
		row: func(t engine.Template) []string {
			return []string{t.Name + ":" + t.Tag, describe.Digest(t.Digest), byteSize(t.Manifest.StoredSize()), age(t.CreatedAt)}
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
		Use:               "inspect TEMPLATE",
		Short:             "Describe a template in JSON",
		Example:           "  space template inspect base | jq .digest",
		Args:              takes("TEMPLATE"),
		ValidArgsFunction: app.completeTemplates(false),
		RunE:              func(cmd *cobra.Command, args []string) error { return runTemplateInspect(cmd.Context(), app, args[0]) },
	}
	acceptJSONFlag(cmd)
	return cmd
}

func runTemplateInspect(ctx context.Context, app *app, ref string) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	template, err := api.Template(ctx, ref)
	if err != nil {
		return err
	}
	return app.JSON(template)
}

func newTemplateTagCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tag TEMPLATE NAME[:TAG]",
		Short: "Give a template's release another name or tag",
		Example: `  space template tag app app:stable
  space template tag app@sha256:4f1c09d2a7b3 app`,
		Args:              takes("TEMPLATE", "NAME[:TAG]"),
		ValidArgsFunction: app.completeTemplates(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTemplateTag(cmd.Context(), app, args[0], args[1], asJSON)
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runTemplateTag(ctx context.Context, app *app, source, target string, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	template, err := api.TagTemplate(ctx, source, target)
	switch {
	case err != nil:
		return err
	case asJSON:
		return app.JSON(template)
	}
	app.Noticef("%s:%s now points to %s.", template.Name, template.Tag, describe.Digest(template.Digest))
	return nil
}

func newTemplateRmCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "rm TEMPLATE...",
		Aliases: []string{"remove", "delete"},
		Short:   "Remove templates' tags",
		Long: `Remove templates' tags and their warm pools. Existing sandboxes are not affected. space prune frees the disk
space once nothing needs it.`,
		Example:           "  space template rm app:v1 app:v2",
		Args:              takes("TEMPLATE..."),
		ValidArgsFunction: app.completeTemplates(true),
		RunE:              func(cmd *cobra.Command, args []string) error { return runTemplateRm(cmd.Context(), app, args) },
	}
}

func runTemplateRm(ctx context.Context, app *app, refs []string) error {
	return app.removeEach(ctx, refs, func(api *client.Client, ref string) error { return api.RemoveTemplate(ctx, ref) })
}
