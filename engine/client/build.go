package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/retry"
)

// cancelTimeout limits the time for canceling a build after its context has ended.
const cancelTimeout = 30 * time.Second

// BuildOptions is a build with its inputs.
type BuildOptions struct {
	Request engine.CreateBuild
	// ContextDir is the folder that COPY and ADD read. It may be empty.
	ContextDir string
	// IgnoreFile is the patterns of a .dockerignore.
	IgnoreFile []string
	// Contexts has the folders of those of Request.Contexts that are not images.
	Contexts map[engine.ContextName]ContextFolder
	// CacheFrom has caches that earlier builds exported. One that cannot be read is only reported as a notice.
	CacheFrom []CacheSource
	Secrets   BuildSecrets
	// RegistryMirrors is as in engine.StartBuild.
	RegistryMirrors []string
	// Archive is the archive to import, if Request.Archive is set. ArchiveSize is zero if it is unknown.
	Archive     io.Reader
	ArchiveSize int64
	// Credentials is called for each registry that the build may pull from, and returns the zero value for no login.
	// An error from it is only reported as a notice, since the image may be public. It is optional.
	Credentials func(registry string) (engine.RegistryCredential, error)
	// Progress is called with one event at a time. It is optional.
	Progress func(engine.BuildEvent)
}

// ContextFolder is a named context, with the patterns of its .dockerignore.
type ContextFolder struct {
	Dir    string
	Ignore []string
}

// CacheSource is an exported cache. Open is called only for the files that the engine lacks.
type CacheSource struct {
	engine.BuildCache
	Open func(engine.Blob) (io.ReadCloser, error)
}

// BuildError is a build that failed, or that someone else canceled.
type BuildError struct{ Build engine.Build }

func (e *BuildError) Error() string {
	failure := e.Build.Failure
	switch {
	case e.Build.State == engine.BuildCanceled:
		return fmt.Sprintf("the build of %s was canceled", e.Build.Template)
	case failure == nil:
		return fmt.Sprintf("the build of %s failed", e.Build.Template)
	case failure.Step == nil:
		return fmt.Sprintf("the build of %s failed: %s", e.Build.Template, failure.Message)
	}
	place := fmt.Sprintf("step %d of %d", failure.Step.Number, failure.Step.Total)
	if failure.Step.Line > 0 {
		place += fmt.Sprintf(", line %d", failure.Step.Line)
	}
	return fmt.Sprintf("the build of %s failed at %s: %s", e.Build.Template, place, failure.Message)
}

// Unwrap lets [engine.CodeOf] and [engine.ReasonOf] see the failure.
func (e *BuildError) Unwrap() error {
	if e.Build.Failure == nil {
		return nil
	}
	return engine.Errorf(e.Build.Failure.Code, "%s", e.Build.Failure.Message).WithReason(e.Build.Failure.Reason)
}

// Build creates a build, uploads what it needs, runs it, and returns it once it has ended. A build that did not succeed
// comes with a [*BuildError]. If ctx ends or an upload fails, Build cancels the build and waits for that.
func (c *Client) Build(ctx context.Context, options BuildOptions) (engine.Build, error) {
	switch {
	case options.Request.Archive != (options.Archive != nil):
		return engine.Build{}, engine.Errorf(engine.CodeInvalidRequest, "set both Request.Archive and Archive, or neither")
	case options.ArchiveSize > engine.MaxImageBytes:
		return engine.Build{}, engine.Errorf(engine.CodeInvalidRequest, "the archive is over the limit of %d GiB", engine.MaxImageBytes>>30)
	case options.Secrets.mounted().Validate() != nil:
		return engine.Build{}, options.Secrets.mounted().Validate()
	case ctx.Err() != nil:
		return engine.Build{}, ctx.Err()
	}
	build, err := c.attemptBuild(ctx, options, false)
	if engine.ReasonOf(err) == engine.ReasonNeedsWholeContext {
		return c.attemptBuild(ctx, options, true)
	}
	return build, err
}

func (c *Client) attemptBuild(ctx context.Context, options BuildOptions, wholeContext bool) (engine.Build, error) {
	report := reporter(func(event engine.BuildEvent) {
		if ended := event.Build; ended != nil && ended.Failure != nil && ended.Failure.Reason == engine.ReasonNeedsWholeContext && !wholeContext {
			event = engine.BuildEvent{Type: engine.BuildNotice, Text: "A base has ONBUILD triggers that read files: starting again with the whole context."}
		}
		reporter(options.Progress).send(event)
	})
	// The request outlives ctx, because the build cannot be canceled without the id in the reply.
	lasting, stop := retry.WithGrace(ctx, cancelTimeout)
	defer stop()
	build, err := c.CreateBuild(lasting, options.Request)
	if err != nil {
		return build, err
	}
	defer c.serveAgents(ctx, build.ID, options.Secrets)()
	if err = c.supplyAndStart(ctx, build, options, wholeContext, report); err == nil {
		var ended engine.Build
		if ended, err = c.WaitBuild(ctx, build.ID, report); ended.State != "" {
			return ended, err
		}
	}
	ended, cancelErr := c.abandon(ctx, build.ID)
	if cancelErr != nil {
		// The cause is not wrapped, so that callers do not mistake this for a clean cancellation.
		return build, errors.Join(errors.New(err.Error()), fmt.Errorf("%s may still be running: %w", build.ID, cancelErr))
	}
	report.send(engine.BuildEvent{Type: engine.BuildEnded, Build: &ended})
	if ended.State == engine.BuildSucceeded { // it was too late to stop, and the tag has moved
		return ended, nil
	}
	return ended, err
}

// WaitBuild waits for a build to end, and returns it as [Client.Build] does. It never cancels the build.
// progress is optional.
func (c *Client) WaitBuild(ctx context.Context, id engine.BuildID, progress func(engine.BuildEvent)) (engine.Build, error) {
	var ended *engine.Build
	for event, err := range c.BuildEvents(ctx, id, true) {
		if err != nil {
			return engine.Build{}, err
		}
		reporter(progress).send(event)
		ended = event.Build
	}
	switch {
	case ended == nil || (ended.State == engine.BuildSucceeded && ended.Digest == nil):
		return engine.Build{}, fmt.Errorf("the engine does not say how %s ended", id)
	case ended.State != engine.BuildSucceeded:
		return *ended, &BuildError{*ended}
	}
	return *ended, nil
}

func (c *Client) supplyAndStart(ctx context.Context, build engine.Build, options BuildOptions, wholeContext bool, report reporter) error {
	if options.Archive != nil {
		if err := c.sendArchive(ctx, build.ID, options, report); err != nil {
			return err
		}
	}
	folders := map[engine.ContextName]ContextFolder{engine.MainContext: {Dir: options.ContextDir, Ignore: options.IgnoreFile}}
	maps.Copy(folders, options.Contexts)
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		sources := build.Needs.Contexts[name]
		if wholeContext {
			sources = []string{"."}
		} else if name == engine.MainContext {
			sources = build.Needs.Sources
		}
		if folders[name].Dir == "" || len(sources) == 0 {
			continue
		}
		if err := c.sendContext(ctx, uploadTarget{build.ID, name}, folders[name], sources, report); err != nil {
			return err
		}
	}
	for i, cache := range options.CacheFrom {
		target := uploadTarget{build.ID, engine.CacheContext(i)}
		if err := c.sendCache(ctx, target, cache, report); err != nil {
			if _, err := c.uploadListing(ctx, target, nil); err != nil { // or the build would wait for the rest
				return err
			}
			report.noticef("Going on without an imported cache: %v", err)
		}
	}
	start := engine.StartBuild{MountedSecrets: options.Secrets.mounted(), RegistryMirrors: options.RegistryMirrors, WholeContext: wholeContext}
	registries := slices.Clone(build.Needs.Registries)
	for _, mirror := range options.RegistryMirrors {
		if address, err := url.Parse(mirror); err == nil && len(build.Needs.Registries) > 0 {
			registries = append(registries, address.Host)
		}
	}
	for _, registry := range registries {
		if options.Credentials == nil {
			break
		}
		switch credential, err := options.Credentials(registry); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			report.noticef("Going on without a login to %s: %v", registry, err)
		case credential != engine.RegistryCredential{}:
			credential.Registry = registry
			start.Credentials = append(start.Credentials, credential)
		}
	}
	return c.StartBuild(ctx, build.ID, start)
}

// abandon cancels a build even if ctx has ended, and returns it once it has ended.
func (c *Client) abandon(ctx context.Context, id engine.BuildID) (engine.Build, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err := c.CancelBuild(ctx, id); err != nil {
		return engine.Build{}, err
	}
	build, err := c.WaitBuild(ctx, id, nil)
	if build.State != "" {
		return build, nil
	}
	return build, err
}

// reporter is a BuildOptions.Progress, which may be nil.
type reporter func(engine.BuildEvent)

func (r reporter) send(event engine.BuildEvent) {
	if event.Time.IsZero() {
		event.Time = time.Now().UTC()
	}
	if r != nil {
		r(event)
	}
}

func (r reporter) noticef(format string, args ...any) {
	r.send(engine.BuildEvent{Type: engine.BuildNotice, Text: fmt.Sprintf(format, args...)})
}
