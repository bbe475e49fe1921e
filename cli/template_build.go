package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/templatebuild"
	"example.com/space/engine/client"
)

type templateBuildOptions struct {
	buildFlags
	dir, file, target string
	args, secrets     []string
	noCache, pull     bool
}

func newTemplateBuildCommand(app *app) *cobra.Command {
	options := templateBuildOptions{dir: "."}
	cmd := &cobra.Command{
		Use:   "build [DIR] -t NAME[:TAG]",
		Short: "Build a template from a Dockerfile and print its digest",
		Long: `Build a template from the Dockerfile or Containerfile in DIR (default: the current folder), and print its
digest. If DIR is -, the Dockerfile is read from stdin and there is no build context. Ctrl-C cancels the
build.
The size flags apply to the build, and become the defaults for the template's sandboxes. The network flags and
--secret apply only to the build.`,
		Example: `  space template build -t app
  space template build web -t web:v2 --build-arg VERSION=2 --net packages
  space template build -t site --start 'python -m http.server' --ready 'curl -fs localhost:8000'
  printf 'FROM base\nRUN pip install requests\n' | space template build - -t fetcher`,
		Args: takes("[DIR]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.dir = args[0]
			}
			return runTemplateBuild(cmd.Context(), app, options)
		},
	}
	options.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&options.file, "file", "f", "", "read the Dockerfile from this `FILE`, or with - from stdin")
	flags.StringArrayVar(&options.args, "build-arg", nil, "set an ARG, as `NAME=VALUE`; NAME alone copies the local value")
	flags.StringVar(&options.target, "target", "", "build this `STAGE` instead of the last one")
	flags.BoolVar(&options.noCache, "no-cache", false, "run every step, without using the cache")
	flags.BoolVar(&options.pull, "pull", false, "look up the tags in FROM in their registries again")
	flags.StringArrayVar(&options.secrets, "secret", nil,
		"give RUN a placeholder for this secret in the variable `NAME`, and allow its hosts")
	return cmd
}

func runTemplateBuild(ctx context.Context, app *app, options templateBuildOptions) error {
	create, err := options.request()
	switch {
	case err != nil:
		return err
	case options.dir == templatebuild.Stdin && options.file != "" && options.file != templatebuild.Stdin:
		return usageErrorf("with - as DIR the Dockerfile comes from stdin: leave out -f, or name a folder")
	case slices.ContainsFunc(options.args, func(pair string) bool { return pair == "" || strings.HasPrefix(pair, "=") }):
		return usageErrorf("a build argument has no name: write --build-arg NAME=VALUE")
	}
	if create.Args, err = (&envFlags{pairs: options.args}).read(); err != nil {
		return err
	}
	if (options.dir == templatebuild.Stdin || options.file == templatebuild.Stdin) && app.InIsTerminal() {
		app.Noticef("Type the Dockerfile, then Ctrl-D.")
	}
	found, err := templatebuild.Read(ctx, options.dir, options.file, app.In)
	if _, missing := errors.AsType[templatebuild.NoDockerfileError](err); missing {
		return fmt.Errorf("%w: name another folder, or the Dockerfile with -f", err)
	} else if err != nil {
		return err
	}
	create.Dockerfile, create.Target, create.Secrets = found.Dockerfile, options.target, options.secrets
	create.NoCache, create.Pull = options.noCache, options.pull
	return app.build(ctx, client.BuildOptions{Request: create, ContextDir: found.ContextDir, IgnoreFile: found.Ignore}, options.json)
}
