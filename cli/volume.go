package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newVolumeCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:   "volume",
		Short: "Manage volumes, which are disks that outlive sandboxes",
		Example: `  space volume create data
  space run --volume data:/data -- touch /data/kept`,
	}, newVolumeCreateCommand(app), newVolumeLsCommand(app), newVolumeRmCommand(app))
}

func newVolumeCreateCommand(app *app) *cobra.Command {
	size := flagvalue.MiB(engine.DefaultVolumeMiB)
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create an empty volume and print its name",
		Long: `Create an empty volume and print its name. A volume uses disk space only for the data written to it.
To mount it, create a sandbox with --volume NAME:PATH. Only one sandbox can mount it at a time.`,
		Example:           "  space volume create data --size 50GiB",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runVolumeCreate(cmd.Context(), app, engine.CreateVolume{Name: args[0], SizeMiB: int(size)}, asJSON)
		},
	}
	cmd.Flags().Var(&size, "size", "the volume's capacity")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runVolumeCreate(ctx context.Context, app *app, create engine.CreateVolume, asJSON bool) error {
	if err := create.Validate(); err != nil {
		return usageError{err}
	}
	api, err := app.client()
	if err != nil {
		return err
	}
	volume, err := api.CreateVolume(ctx, create)
	switch {
	case err != nil:
		return err
	case asJSON:
		return app.JSON(volume)
	}
	return app.Println(create.Name)
}

func newVolumeLsCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List volumes",
		Long: `List volumes, and the sandbox that each is attached to. SIZE is the capacity. space df shows the disk space in
use.`,
		Example: "  space volume ls",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			volumes, err := api.Volumes(ctx)
			if err != nil {
				return err
			}
			labelOf := sandboxLabels(ctx, api)
			return listing[engine.Volume]{
				header: []string{"NAME", "SIZE", "SANDBOX", "CREATED"},
				row: func(v engine.Volume) []string {
					holder := ""
					if v.AttachedTo != nil {
						holder = labelOf(*v.AttachedTo)
					}
					return []string{v.Name, flagvalue.MiB(v.SizeMiB).String(), holder, age(v.CreatedAt)}
				},
				empty: "No volumes. `space volume create NAME` makes one.",
			}.print(app, form, volumes)
		}),
	}
	form.addTo(cmd, "their names")
	return cmd
}

func newVolumeRmCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "rm VOLUME...",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete volumes and their files",
		Long:    "Delete volumes and their files. A volume that is attached to a sandbox cannot be deleted.",
		Example: "  space volume rm data",
		RunE: func(cmd *cobra.Command, args []string) error {
			return app.removeEach(cmd.Context(), args, func(api *client.Client, ref string) error {
				volume, err := api.FindVolume(cmd.Context(), ref)
				if err != nil {
					return err
				}
				return api.DeleteVolume(cmd.Context(), volume.ID)
			})
		},
	}
}

// parseMounts reads the values of --volume.
func parseMounts(texts []string) (mounts []engine.VolumeMount, err error) {
	for _, text := range texts {
		name, path, _ := strings.Cut(text, ":")
		switch {
		case name == "" || path == "":
			return nil, usageErrorf("--volume %.200q is not NAME:PATH: write it like data:/data", text)
		case strings.Contains(name, "/") || strings.ContainsAny(name[:1], ".~"):
			return nil,
				usageErrorf("--volume takes a volume's name, and %.200q is a path of this machine: "+
					"bring a project in with --workspace DIR, or copy files with `space cp`", name)
		case strings.Contains(path, ":"):
			return nil, usageErrorf("--volume %.200q has mount options, which are not supported: write NAME:PATH", text)
		}
		mounts = append(mounts, engine.VolumeMount{Volume: name, Path: path})
	}
	return mounts, nil
}
