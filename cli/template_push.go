package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/imagetar"
	"example.com/space/cli/internal/registry"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newTemplatePushCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "push TEMPLATE [IMAGE]",
		Short: "Push a template to a registry, as an image that Docker can run",
		Long: `Push a template to a registry, using your Docker credentials, and print the image's name with its digest. Only the
layers that the repository lacks are sent. space template pull brings the template back with its start command,
size and network policy.
IMAGE can be left out if the template's name has a registry or an account, as ghcr.io/acme/app does.`,
		Example: `  space template push app ghcr.io/acme/app:v1
  space template push ghcr.io/acme/app:v1`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			return runTemplatePush(ctx, app, api, args, asJSON)
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runTemplatePush(ctx context.Context, app *app, api *client.Client, args []string, asJSON bool) error {
	image := args[len(args)-1]
	if !strings.Contains(image, "/") {
		return usageErrorf("%.200q names no registry or account: write `space template push TEMPLATE REGISTRY/NAME[:TAG]`", image)
	}
	tag, err := registry.Open(image)
	if err != nil {
		return usageError{err}
	}
	ref := args[0]
	if len(args) == 1 {
		ref = templateNameFor(image)
	}
	template, err := api.Template(ctx, ref)
	if err != nil {
		return err
	}
	app.Noticef("Pushing %s to %s.", ref, tag)
	pushed, err := imagetar.Push(ctx, tag, template, func() (io.ReadCloser, error) { return exportRelease(ctx, api, template) })
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("cannot push %s: %w", ref, err)
	case asJSON:
		return app.JSON(pushed)
	}
	app.Noticef("Sent %s of %s, in %d layers.", describe.Bytes(pushed.Sent), describe.Bytes(pushed.Size), pushed.Layers)
	return app.Println(tag.Context().Name() + "@" + string(pushed.Digest))
}

// exportRelease goes by the digest, so that the files belong to this configuration even if the tag moves.
func exportRelease(ctx context.Context, api *client.Client, template engine.Template) (io.ReadCloser, error) {
	return api.ExportTemplate(ctx, engine.TemplateRef{Name: template.Name, DigestPrefix: string(template.Digest)}.String())
}
