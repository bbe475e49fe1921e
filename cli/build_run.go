package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// build runs a build to its end, and prints its digest or its events.
func (a *app) build(ctx context.Context, options client.BuildOptions, asJSON bool) error {
	if err := options.Request.Validate(); err != nil {
		return usageError{err}
	}
	api, err := a.client()
	if err != nil {
		return err
	}
	for _, from := range fromLine.FindAllStringSubmatch(options.Request.Dockerfile, -1) {
		if err := a.prepareStock(ctx, from[1]); err != nil {
			return err
		}
	}
	// With SIGPIPE caught, a closed stdout cancels the build. Otherwise the build would continue with nobody watching.
	defer signal.Stop(catchSignals(syscall.SIGPIPE))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	options.Credentials = templatebuild.Credentials(ctx)
	build, err := onceStockIsBuilt(ctx, a, func() (engine.Build, error) {
		if asJSON {
			options.Progress = func(event engine.BuildEvent) {
				if err := a.JSONLine(event); err != nil {
					cancel(fmt.Errorf("cannot print the build's events: %w", err))
				}
			}
		} else {
			view := buildview.New(a.Console)
			defer view.Close()
			options.Progress = view.Show
		}
		return api.Build(ctx, options)
	})
	switch {
	case errors.Is(err, context.Canceled):
		if build.State == engine.BuildCanceled {
			a.Noticef("The build is canceled, and %s is unchanged.", build.Template)
		}
		return context.Cause(ctx)
	case err != nil || asJSON:
		return explainBuild(err)
	}
	a.Noticef("The template %s is ready. To try it: space shell --template %[1]s", options.Request.Template)
	return a.Println(*build.Digest)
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
