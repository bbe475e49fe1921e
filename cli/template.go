package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/space/engine"
)

func newTemplateCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "template",
		Short:   "Work with the images that sandboxes start from",
		Example: "  space template ls",
	}, newTemplateLsCommand(app), newTemplateInspectCommand(app))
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
	templates, err := api.Templates(ctx)
	if err != nil {
		return err
	}
	return listing[engine.Template]{
		header: []string{"TEMPLATE", "DIGEST", "SIZE", "CREATED"},
		row: func(t engine.Template) []string {
			shortDigest := fmt.Sprintf("sha256:%.12s", t.Digest.Hex())
			return []string{t.Name + ":" + t.Tag, shortDigest, humanize.IBytes(uint64(t.Manifest.Rootfs.Size)), age(t.CreatedAt)}
		},
		empty: "No templates. `space up` adds base.",
	}.print(app, form, templates)
}

func newTemplateInspectCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect TEMPLATE",
		Short:   "Describe a template in JSON",
		Example: "  space template inspect base | jq .digest",
		Args:    takes("TEMPLATE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return runTemplateInspect(cmd.Context(), app, args[0]) },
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
