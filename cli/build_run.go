package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"example.com/space/cli/internal/buildcache"
	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// buildRun is what the CLI does around a build.
type buildRun struct {
	buildFlags
	secrets            secretFlags
	debug              bool
	cacheFrom, cacheTo []buildcache.Store
}

// build runs a build to its end, and prints its digest or its events.
func (a *app) build(ctx context.Context, options client.BuildOptions, run buildRun) error {
	if err := options.Request.Validate(); err != nil {
		return usageError{err}
	}
	// As in Docker, no earlier build's digest is left there if this one fails.
	if err := writeIDFile(run.idFile, ""); err != nil {
		return err
	}
	digest, err := a.runBuild(ctx, options, run)
	if err != nil {
		return err
	}
	if err := writeIDFile(run.idFile, digest); err != nil || run.json {
		return err
	}
	if !run.isQuiet() {
		a.Noticef("The template %s is ready. To try it: space shell --template %[1]s", options.Request.Template)
	}
	return a.Println(digest)
}

func (a *app) runBuild(ctx context.Context, options client.BuildOptions, run buildRun) (engine.Digest, error) {
	api, err := a.client()
	if err != nil {
		return "", err
	}
	for _, image := range baseImages(options.Request.Dockerfile) {
		if err := a.prepareStock(ctx, image); err != nil {
			return "", err
		}
	}
	notice := a.Noticef
	if run.isQuiet() {
		notice = func(string, ...any) {}
	}
	if options.RegistryMirrors, err = templatebuild.RegistryMirrors(); err != nil {
		notice("Going on without registry mirrors: %v", err)
	}
	for _, store := range run.cacheFrom {
		if cache, open, err := store.Load(ctx); errors.Is(err, fs.ErrNotExist) {
			notice("There is no cache in %s yet.", store)
		} else if err != nil {
			notice("Going on without the cache in %s: %v", store, err)
		} else {
			options.CacheFrom = append(options.CacheFrom, client.CacheSource{BuildCache: cache, Open: open})
		}
	}
	build, cache, err := a.watchBuild(ctx, api, options, run.buildFlags)
	switch {
	case errors.Is(err, context.Canceled):
		return "", err
	case err != nil:
		return "", a.reportFailure(ctx, api, err, options.Secrets, run)
	}
	for _, store := range run.cacheTo {
		open := func(file engine.Blob) (io.ReadCloser, error) { return api.CacheFile(ctx, build.ID, file.Digest) }
		if err := store.Save(ctx, cache, open); err != nil {
			return "", fmt.Errorf("%s is built, but its cache could not be written to %s: %w", build.Template, store, err)
		}
	}
	return *build.Digest, nil
}

// writeIDFile does nothing without a path. With no digest, it checks that the file can be written, and removes it.
func writeIDFile(path string, digest engine.Digest) error {
	if path == "" {
		return nil
	}
	if err := os.WriteFile(path, []byte(digest), 0o666); err != nil {
		return fmt.Errorf("cannot write --iidfile: %w", err)
	}
	if info, err := os.Lstat(path); err == nil && digest == "" && info.Mode().IsRegular() {
		return os.Remove(path)
	}
	return nil
}

// watchBuild shows a build's progress, and returns it with the cache that it has exported, if any.
func (a *app) watchBuild(
	ctx context.Context, api *client.Client, options client.BuildOptions, flags buildFlags,
) (build engine.Build, cache engine.BuildCache, err error) {
	// With SIGPIPE caught, a closed stdout cancels the build. Otherwise the build would continue with nobody watching.
	defer signal.Stop(catchSignals(syscall.SIGPIPE))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	options.Credentials = templatebuild.Credentials(ctx)
	build, err = onceStockIsBuilt(ctx, a, func() (engine.Build, error) {
		show := func(engine.BuildEvent) {}
		switch {
		case flags.json:
			show = func(event engine.BuildEvent) {
				if err := a.JSONLine(event); err != nil {
					cancel(fmt.Errorf("cannot print the build's events: %w", err))
				}
			}
		case flags.progress == progressJSON:
			show = func(event engine.BuildEvent) { _ = (&console.Console{Out: a.Err}).JSONLine(event) } // like any progress
		case !flags.isQuiet():
			view := buildview.New(a.Console, flags.progress != progressPlain)
			defer view.Close()
			show = view.Show
		}
		options.Progress = func(event engine.BuildEvent) {
			if show(event); event.Cache != nil {
				cache = *event.Cache
			}
		}
		return api.Build(ctx, options)
	})
	if errors.Is(err, context.Canceled) {
		if build.State == engine.BuildCanceled {
			a.Noticef("The build is canceled, and %s is unchanged.", build.Template)
		}
		err = context.Cause(ctx)
	}
	return build, cache, err
}

// reportFailure returns the error of a build, or with --debug prints it and opens a shell.
func (a *app) reportFailure(ctx context.Context, api *client.Client, err error, secrets client.BuildSecrets, run buildRun) error {
	failed, ok := errors.AsType[*client.BuildError](err)
	if err = explainBuild(err); !ok || failed.Build.Failure == nil || !failed.Build.Failure.Debuggable {
		return err
	}
	err = fmt.Errorf("%w\nFor a shell in the failed step: %s", err, run.secrets.debugCommand(failed.Build.ID))
	if !run.debug {
		return err
	}
	a.printError(err)
	err = a.debugBuild(ctx, api, failed.Build.ID, secrets)
	if _, exited := errors.AsType[exitStatus](err); err != nil && !exited {
		return err
	}
	return exitStatus(1)
}

// explainBuild adds the step at fault and its output to the error of a build that failed.
func explainBuild(err error) error {
	failed, ok := errors.AsType[*client.BuildError](err)
	if !ok || failed.Build.State != engine.BuildFailed || failed.Build.Failure == nil {
		return err
	}
	// The error is not wrapped, because its code describes the build and not the request that waited for it.
	return fmt.Errorf("%s%s\nFor the whole log: space template logs %s", err.Error(),
		buildview.Excerpt(*failed.Build.Failure), failed.Build.ID)
}
