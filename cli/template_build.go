package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/buildcache"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/templates"
)

type templateBuildOptions struct {
	buildFlags
	dir, file, target    string
	args, contexts       []string
	cacheFrom, cacheTo   []string
	secrets              secretFlags
	noCache, pull, debug bool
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
--secret apply only to the build. Docker's flags mean what they mean to docker build.`,
		Example: `  space template build -t app
  space template build web -t web:v2 --build-arg VERSION=2 --net packages
  space template build -t site --start 'python -m http.server' --ready 'curl -fs localhost:8000'
  space template build -t app --secret id=npmrc,src=$HOME/.npmrc --ssh default
  space template build -t app --cache-from .cache/app --cache-to .cache/app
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
	flags.StringArrayVar(&options.contexts, "build-context", nil, "add a context for FROM and --from, as `NAME=SOURCE`: a folder, a template or docker-image://IMAGE")
	flags.StringArrayVar(&options.cacheFrom, "cache-from", nil, "also take steps from the cache in this folder or image `LOCATION`")
	flags.StringArrayVar(&options.cacheTo, "cache-to", nil, "write the steps' results to this folder or image `LOCATION`")
	flags.BoolVar(&options.debug, "debug", false, "if a step fails, open a shell in its state")
	options.secrets.addTo(flags, "give RUN a `SECRET`: NAME for a placeholder of one of the engine's, or id=NAME,src=FILE or id=NAME,env=VARIABLE for a mount")
	flags.Func("network", "", func(mode string) error {
		if mode == "default" || mode == "host" { // a step's host is its VM
			return nil
		}
		return options.network.setPreset(mode)
	})
	for _, always := range []string{"load", "rm", "force-rm"} {
		flags.Bool(always, true, "")
	}
	for _, dockers := range []string{"network", "load", "rm", "force-rm"} {
		flags.Lookup(dockers).Hidden = true
	}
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
	create.Dockerfile, create.Target, create.Secrets = found.Dockerfile, options.target, options.secrets.ofEngine()
	create.NoCache, create.Pull, create.ExportCache = options.noCache, options.pull, len(options.cacheTo) > 0
	build := client.BuildOptions{Request: create, ContextDir: found.ContextDir, IgnoreFile: found.Ignore}
	run := buildRun{buildFlags: options.buildFlags, secrets: options.secrets, debug: options.debug}
	if build.Secrets, err = options.secrets.read(ctx); err != nil {
		return err
	}
	if err := addContexts(ctx, app, &build, options.contexts); err != nil {
		return err
	}
	if run.cacheFrom, err = parseCaches("--cache-from", options.cacheFrom); err != nil {
		return err
	}
	if run.cacheTo, err = parseCaches("--cache-to", options.cacheTo); err != nil {
		return err
	}
	return app.build(ctx, build, run)
}

func parseCaches(flag string, values []string) (stores []buildcache.Store, err error) {
	for _, text := range values {
		store, err := buildcache.Parse(text)
		if err != nil {
			return nil, usageErrorf("%s %.200q: %v", flag, text, err)
		}
		stores = append(stores, store)
	}
	return stores, nil
}

// addContexts reads the values of --build-context. A name with no prefix is never looked up in a registry, since it may
// be a misspelt folder.
func addContexts(ctx context.Context, app *app, build *client.BuildOptions, values []string) (err error) {
	build.Request.Contexts, build.Contexts = map[engine.ContextName]string{}, map[engine.ContextName]client.ContextFolder{}
	for _, text := range values {
		key, source, _ := strings.Cut(text, "=")
		name := engine.ContextName(key)
		scheme, image, hasScheme := strings.Cut(source, "://")
		delete(build.Contexts, name)
		switch info, missing := os.Stat(source); {
		case key == "" || source == "" || hasScheme && (image == "" || !slices.Contains([]string{"docker-image", "container-image", "template"}, scheme)):
			return usageErrorf("--build-context %.200q: write NAME=FOLDER, NAME=TEMPLATE or NAME=docker-image://IMAGE", text)
		case missing == nil && info.IsDir():
			build.Request.Contexts[name] = ""
			build.Contexts[name], err = templatebuild.NamedContext(source)
		case hasScheme && scheme != "template":
			build.Request.Contexts[name] = image
		default:
			build.Request.Contexts[name] = cmp.Or(image, source)
			err = requireTemplate(ctx, app, build.Request.Contexts[name])
		}
		if err != nil {
			return fmt.Errorf("--build-context %s: %w", key, err)
		}
	}
	return nil
}

func requireTemplate(ctx context.Context, app *app, ref string) error {
	api, err := app.client()
	if _, isStock := templates.Stock(ref); err != nil || isStock {
		return err
	}
	_, err = api.Template(ctx, ref)
	if code := engine.CodeOf(err); code == engine.CodeNotFound || code == engine.CodeInvalidRequest {
		return fmt.Errorf("%.200q is neither a folder nor a template: for an image, write docker-image://IMAGE", ref)
	}
	return err
}
