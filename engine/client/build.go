package client

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	// Archive is the archive to import, if Request.Archive is set. ArchiveSize is zero if it is unknown.
	Archive     io.Reader
	ArchiveSize int64
	// Credentials is called for each registry that the build may pull from, and returns the zero value for no login.
	// An error from it is only reported as a notice, since the image may be public. It is optional.
	Credentials func(registry string) (engine.RegistryCredential, error)
	// Progress is called with one event at a time. It is optional.
	Progress func(engine.BuildEvent)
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
	case ctx.Err() != nil:
		return engine.Build{}, ctx.Err()
	}
	report := reporter(options.Progress)
	// The request outlives ctx, because the build cannot be canceled without the id in the reply.
	lasting, stop := retry.WithGrace(ctx, cancelTimeout)
	defer stop()
	build, err := c.CreateBuild(lasting, options.Request)
	if err != nil {
		return build, err
	}
	if err = c.supplyAndStart(ctx, build, options, report); err == nil {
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

func (c *Client) supplyAndStart(ctx context.Context, build engine.Build, options BuildOptions, report reporter) (err error) {
	switch {
	case options.Archive != nil:
		err = c.sendArchive(ctx, build.ID, options, report)
	case options.ContextDir != "" && len(build.Needs.Sources) > 0:
		err = c.sendContext(ctx, build, options, report)
	}
	if err != nil {
		return err
	}
	var start engine.StartBuild
	for _, registry := range build.Needs.Registries {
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
