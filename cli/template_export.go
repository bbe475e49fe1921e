package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/imagetar"
	"example.com/space/engine/lib/durable"
)

type exportFormat string

const (
	exportOCI    exportFormat = "oci"
	exportRootfs exportFormat = "rootfs"
)

func newTemplateExportCommand(app *app) *cobra.Command {
	var file, format string
	cmd := &cobra.Command{
		Use:   "export TEMPLATE",
		Short: "Export a template as an image archive",
		Long: `Write a template to stdout or a file, as an archive that docker load and space template import can read.
The archive has the files and the Dockerfile's settings, but not the start command, size or network policy.`,
		Example: `  space template export app -o app.tar
  space template export app | docker load
  space template export app --format rootfs | tar -t`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTemplateExport(cmd.Context(), app, args[0], file, exportFormat(format))
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "write to this `FILE`, which appears only when it is complete")
	cmd.Flags().StringVar(&format, "format", string(exportOCI), "the `FORMAT`: oci, or rootfs for a tar of only the files")
	return cmd
}

func runTemplateExport(ctx context.Context, app *app, ref, file string, format exportFormat) error {
	toStdout := file == "" || file == "-"
	switch {
	case format != exportOCI && format != exportRootfs:
		return usageErrorf("--format is oci or rootfs, not %q", format)
	case toStdout && app.OutIsTerminal():
		return usageErrorf("cannot write an archive to a terminal: add -o FILE, or redirect stdout")
	}
	api, err := app.client()
	if err != nil {
		return err
	}
	template, err := api.Template(ctx, ref)
	if err != nil {
		return err
	}
	write := func(to io.Writer, spoolDir string) error {
		rootfs, err := exportRelease(ctx, api, template)
		if err != nil {
			return err
		}
		defer rootfs.Close()
		if format == exportOCI {
			return imagetar.Write(to, template, rootfs, spoolDir)
		}
		_, err = io.Copy(to, rootfs)
		return err
	}
	if toStdout {
		err = write(app.Out, os.TempDir())
	} else {
		err = writeWhole(file, write)
	}
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("cannot export %s: %w", ref, err)
	}
	if config := template.Manifest.Config; config.Start != nil || config.Network != nil {
		app.Noticef("An archive holds no start command or network policy: give them to `space template import` again, or use `space template push`.")
	}
	return nil
}

// writeWhole replaces a regular file atomically. It writes directly to a pipe or a device.
func writeWhole(path string, write func(to io.Writer, spoolDir string) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		if (&console.Console{Out: file}).OutIsTerminal() {
			return fmt.Errorf("%s is a terminal: name a file", path)
		}
		return write(file, os.TempDir())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	started := false
	err := durable.Replace(path, 0o600, func(file *os.File) error {
		started = true
		return write(file, dir)
	})
	if err != nil && !started {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return err
}
