package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newSnapshotCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:   "snapshot",
		Short: "Manage snapshots of sandboxes' memory and disks",
		Example: `  space snapshot create dev --name clean
  space rollback dev clean
  space create --from-snapshot clean`,
	}, newSnapshotCreateCommand(app), newSnapshotLsCommand(app), newSnapshotRmCommand(app), newSnapshotTemplateCommand(app))
}

type snapshotCreateOptions struct {
	operationFlags
	engine.CreateSnapshot
}

func newSnapshotCreateCommand(app *app) *cobra.Command {
	var options snapshotCreateOptions
	cmd := &cobra.Command{
		Use:   "create SANDBOX",
		Short: "Take a snapshot and print its id",
		Long: `Save a sandbox's memory, disk and volumes, and print the snapshot's id. The sandbox keeps running, and the
snapshot remains after the sandbox is deleted.`,
		Example: "  space snapshot create dev --name before-upgrade",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			return runSnapshotCreate(cmd.Context(), app, args[0], options)
		},
	}
	cmd.Flags().StringVar(&options.Name, "name", "", "the snapshot's `NAME`")
	cmd.Flags().BoolVar(&options.DiskOnly, "disk-only", false, "make the sandboxes that start from it boot, without its processes")
	options.addTo(cmd)
	return cmd
}

func runSnapshotCreate(ctx context.Context, app *app, ref string, options snapshotCreateOptions) error {
	source, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	started, err := source.api.CreateSnapshot(ctx, source.id, options.CreateSnapshot, options.waiting()...)
	if err == nil && !options.noWait {
		_, err = source.api.Wait(ctx, started.OperationRef)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot take a snapshot of %s: %w", source.label, err)
	case options.noWait && options.json:
		return app.JSON(started)
	case options.noWait:
		return app.Println(started.OperationID)
	case !options.json:
		return app.Println(started.SnapshotID)
	}
	snapshot, err := source.api.Snapshot(ctx, started.SnapshotID)
	if err != nil {
		return err
	}
	return app.JSON(snapshot)
}

func newSnapshotLsCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:     "ls [SANDBOX]",
		Aliases: []string{"list"},
		Short:   "List snapshots, newest first",
		Long:    "List all snapshots or those of one sandbox, newest first. SIZE is the data that differs from the template.",
		Example: `  space snapshot ls
  space snapshot ls dev -q`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var of sandbox
			if len(args) > 0 {
				of, err = app.findSandbox(cmd.Context(), args[0])
			} else {
				of.api, err = app.client()
			}
			if err != nil {
				return err
			}
			return runSnapshotLs(cmd.Context(), app, of, form)
		},
	}
	form.addTo(cmd, "ids")
	return cmd
}

func runSnapshotLs(ctx context.Context, app *app, of sandbox, form listFlags) error {
	snapshots, err := of.api.Snapshots(ctx, of.id)
	if err != nil {
		return err
	}
	labelOf := sandboxLabels(ctx, of.api)
	return listing[engine.Snapshot]{
		header: []string{"ID", "NAME", "STATE", "SANDBOX", "TEMPLATE", "SIZE", "CREATED"},
		row: func(s engine.Snapshot) []string {
			return []string{string(s.ID), orEmpty(s.Name), string(s.State),
				labelOf(s.SandboxID), s.Template, describe.Bytes(s.Bytes), age(s.CreatedAt)}
		},
		empty: fmt.Sprintf("No snapshots to list. `space snapshot create %s` takes one.", cmp.Or(of.label, "SANDBOX")),
	}.print(app, form, snapshots)
}

func newSnapshotRmCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "rm SNAPSHOT...",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete snapshots",
		Long:    "Delete snapshots. Sandboxes that were created from them are not affected.",
		Example: "  space snapshot rm before-upgrade\n  space snapshot rm $(space snapshot ls dev -q)",
		RunE: func(cmd *cobra.Command, args []string) error {
			return app.removeEach(cmd.Context(), args, func(api *client.Client, ref string) error {
				snapshot, err := api.FindSnapshot(cmd.Context(), ref)
				if err != nil {
					return err
				}
				return api.DeleteSnapshot(cmd.Context(), snapshot.ID)
			})
		},
	}
}

func newSnapshotTemplateCommand(app *app) *cobra.Command {
	var publish engine.PublishSnapshot
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "template SNAPSHOT -t NAME[:TAG]",
		Short:   "Create a template from a snapshot, and print its digest",
		Long:    "Create a template whose sandboxes start with a snapshot's files and running processes, and print its digest.",
		Example: "  space snapshot template warmed-up -t app:warm\n  space run app:warm -- curl localhost:8000",
		Args:    takes("SNAPSHOT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if publish.Template == "" {
				return usageErrorf("the template needs a name: give it with -t NAME")
			}
			if _, err := engine.ParseTemplateRef(publish.Template); err != nil {
				return usageError{err}
			}
			return runSnapshotTemplate(cmd.Context(), app, args[0], publish, asJSON)
		},
	}
	cmd.Flags().StringVarP(&publish.Template, "tag", "t", "", "the template's `NAME[:TAG]`")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runSnapshotTemplate(ctx context.Context, app *app, ref string, publish engine.PublishSnapshot, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	snapshot, err := api.FindSnapshot(ctx, ref)
	if err != nil {
		return err
	}
	template, err := api.PublishSnapshot(ctx, snapshot.ID, publish)
	switch {
	case err != nil:
		return err
	case asJSON:
		return app.JSON(template)
	}
	return app.Println(template.Digest)
}

func newRollbackCommand(app *app) *cobra.Command {
	options := &lifecycleOptions{verb: "roll back", restores: true,
		question: "Changes made after the snapshot will be lost. Roll back anyway?"}
	cmd := &cobra.Command{
		Use:   "rollback SANDBOX SNAPSHOT",
		Short: "Roll a sandbox back to one of its snapshots",
		Long: `Restore a sandbox's memory and disk from one of its snapshots. Later changes are lost, and newer snapshots are
kept. Asks for confirmation if the workspace has work that is not applied.
Volumes are never rolled back, so a sandbox with a volume boots from the snapshot's disk, without its
processes.`,
		Example: "  space rollback dev before-upgrade",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return app.completeSnapshots(false)(cmd, nil, start)
			}
			return app.completeSandboxes(false)(cmd, args, start)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.start = func(api *client.Client, ctx context.Context, id engine.SandboxID,
				waiting ...client.OperationOption) (engine.OperationRef, error) {
				return api.RollbackSandbox(ctx, id, engine.Rollback{Snapshot: args[1]}, waiting...)
			}
			return runLifecycle(cmd.Context(), app, options, args[:1])
		},
	}
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "discard unapplied work without asking")
	options.addTo(cmd)
	return cmd
}
