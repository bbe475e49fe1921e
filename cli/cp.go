package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/transfer"
)

type cpOptions struct {
	source, dest cpPath
	followLink   bool
	user         string
}

// cpPath is a path in a sandbox, or a local path if sandbox is empty.
type cpPath struct{ sandbox, path string }

const tarStream = "-"

// parseCpPath reads SANDBOX:PATH. No sandbox's name has a slash or starts with a dot, so ./a:b is a local file.
func parseCpPath(text string) cpPath {
	sandbox, path, hasColon := strings.Cut(text, ":")
	if !hasColon || sandbox == "" || strings.HasPrefix(sandbox, ".") || strings.Contains(sandbox, "/") {
		return cpPath{path: text}
	}
	if path == "" || path == "~" || strings.HasPrefix(path, "~/") {
		path = "." + strings.TrimPrefix(path, "~")
	}
	return cpPath{sandbox: sandbox, path: path}
}

func newCpCommand(app *app) *cobra.Command {
	var options cpOptions
	cmd := &cobra.Command{
		Use:   "cp SOURCE DEST",
		Short: "Copy files and folders to or from a sandbox",
		Long: `Copy a file or folder to or from a sandbox. Like "cp -a", this preserves modes, times, links, holes in sparse
files and extended attributes.
Write one side as SANDBOX:PATH. A relative PATH starts in the sandbox's working directory. If DEST is a
folder, SOURCE is copied into it. Otherwise the copy is named DEST, whose parent must exist. A SOURCE that
ends in /. means the folder's contents. "-" means a tar stream on stdin or stdout. A local DEST that is a link
is followed only if it is written as DEST/.
The receiving user owns the copy. Devices and sockets are skipped. A copy from a sandbox also skips setuid and
setgid bits, and extended attributes outside user.*. Everything that is skipped is listed on stderr.
A copy from a sandbox stops before the local free disk space falls below 1 GiB, or below a tenth of what was
free if that is less.`,
		Example: `  space cp data.csv dev:
  space cp ./src/. dev:/home/user/app
  space cp <(git diff) dev:fix.patch
  space cp dev:results ./results
  space cp dev:/var/log - | tar t`,
		ValidArgsFunction: app.completeCpPath,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.source, options.dest = parseCpPath(args[0]), parseCpPath(args[1])
			switch {
			case args[0] == "" || args[1] == "":
				return usageErrorf("a path is empty")
			case options.source.sandbox == "" && options.dest.sandbox == "":
				return usageErrorf("neither side is in a sandbox: write one as SANDBOX:PATH")
			case options.source.sandbox != "" && options.dest.sandbox != "":
				return usageErrorf("both sides are in a sandbox: use `space cp A:PATH - | space cp - B:DIR`, " +
					"or ./ before a local name with a colon")
			}
			if err := runCp(cmd.Context(), app, options); err != nil {
				return fmt.Errorf("cannot copy %s to %s: %w", args[0], args[1], err)
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&options.followLink, "follow-link", "L", false, "if SOURCE is a symbolic link, copy its target")
	cmd.Flags().StringVarP(&options.user, "user", "u", "", "read and write in the sandbox as this `USER`, who owns the copy")
	return cmd
}

func runCp(ctx context.Context, app *app, options cpOptions) error {
	source, dest := options.source, options.dest
	if source.sandbox == "" && source.path == tarStream && app.InIsTerminal() ||
		dest.sandbox == "" && dest.path == tarStream && app.OutIsTerminal() {
		return errors.New(`"-" is a tar stream, which cannot be read from or written to a terminal: use a pipe or a file`)
	}
	in, err := app.findSandbox(ctx, source.sandbox+dest.sandbox)
	if err != nil {
		return err
	}
	copier := transfer.Copier{
		Files:      in.api.Files(in.id).As(options.user),
		FollowLink: options.followLink,
		Notice:     func(message string) { app.Noticef("space: %s", message) },
	}
	switch {
	case dest.sandbox != "" && source.path == tarStream:
		return copier.UploadTar(ctx, app.In, dest.path)
	case dest.sandbox != "":
		return copier.Upload(ctx, source.path, dest.path)
	case dest.path == tarStream:
		return copier.DownloadTar(ctx, source.path, app.Out)
	default:
		return copier.Download(ctx, source.path, dest.path)
	}
}
