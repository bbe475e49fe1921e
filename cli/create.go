package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

type createOptions struct {
	createFlags
	operationFlags
	localFlags
}

func newCreateCommand(app *app) *cobra.Command {
	var options createOptions
	cmd := &cobra.Command{
		Use:   "create [TEMPLATE]",
		Short: "Create a sandbox and print its id",
		Example: `  space create --name dev
  space create base --cpus 4 --memory 4GiB --env-file .env --label team=search
  space create --net packages --allow api.github.com --secret GITHUB_TOKEN
  space volume create cache && space create --idle 30m --idle-action delete --volume cache:/cache
  space create --name dev --workspace . -p 8080:3000
  space create --from-snapshot before-upgrade`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.template = args[0]
			}
			return runCreate(cmd.Context(), app, options)
		},
	}
	options.createFlags.addTo(cmd.Flags())
	options.addLocalTo(cmd.Flags())
	options.operationFlags.addTo(cmd)
	return cmd
}

func runCreate(ctx context.Context, app *app, options createOptions) error {
	create, err := options.request()
	if err != nil {
		return err
	}
	create.GenerateName = create.Name == ""
	if options.noWait && options.workspace != "" {
		return usageErrorf("--workspace cannot be used with --no-wait")
	}
	parts, err := app.prepareLocalParts(ctx, options.localFlags)
	if err != nil {
		return err
	}
	defer parts.close()
	created, ref, err := app.startCreating(ctx, create, options.waiting()...)
	if err == nil && options.noWait {
		err = app.deliverLocalParts(ctx, parts, created)
	}
	switch {
	case err != nil:
		return err
	case options.noWait && options.json:
		return app.JSON(ref)
	case options.noWait:
		return app.Println(ref.OperationID)
	}
	if _, err = created.api.Wait(ctx, ref); err == nil {
		err = app.deliverLocalParts(ctx, parts, created)
	}
	if err != nil || ctx.Err() != nil {
		app.discard(ctx, created, create.Volumes) // the user has not been given its id
		return fmt.Errorf("cannot create the sandbox: %w", cmp.Or(err, ctx.Err()))
	}
	showsName := create.GenerateName && app.ErrIsTerminal()
	if options.json || create.FromSnapshot != "" || showsName {
		details, err := created.api.Sandbox(ctx, created.id)
		if err != nil {
			return fmt.Errorf("%s was created, but cannot be described: %w", created.id, err)
		}
		app.warnProcessesLost(created.label, details.ProcessesLost)
		if options.json {
			return app.JSON(withLocalFacts(details)[0])
		} else if showsName {
			app.Noticef("Created %s. To open a shell: space shell %[1]s", details.Label())
		}
	}
	return app.Println(created.id)
}

// startCreating waits for the engine's reply even if ctx ends, because only the reply names the sandbox to clean up.
func (a *app) startCreating(
	ctx context.Context, create engine.CreateSandbox, options ...client.OperationOption,
) (sandbox, engine.OperationRef, error) {
	api, err := a.client()
	if err != nil {
		return sandbox{}, engine.OperationRef{}, err
	}
	if err := a.prepareStock(ctx, create.Template); err != nil {
		return sandbox{}, engine.OperationRef{}, err
	}
	ref, err := onceStockIsBuilt(ctx, a, func() (engine.OperationRef, error) {
		ctx, cancel := retry.WithGrace(ctx, cleanupTimeout)
		defer cancel()
		return api.CreateSandbox(ctx, create, options...)
	})
	return sandbox{api: api, id: ref.SandboxID, label: cmp.Or(create.Name, string(ref.SandboxID))}, ref, err
}
