package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// cancelTimeout bounds the wait for a build's VMs to end. After that, the controller keeps trying.
const cancelTimeout = 30 * time.Second

// Builds turns Dockerfiles, images and archives into templates.
type Builds struct {
	*shared
	templates *Templates
	secrets   *Secrets
}

// Get returns a build once it has ended, or as it is when the limit has passed.
func (s *Builds) Get(ctx context.Context, caller Caller, id engine.BuildID, limit time.Duration) (engine.Build, error) {
	build, err := s.get(ctx, caller, id)
	if err == nil && limit > 0 {
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		build, _ = s.awaitEnd(limited, caller, build) // However the wait ends, this is the latest known state.
	}
	return build, err
}

func (s *Builds) find(ctx context.Context, caller Caller, id engine.BuildID) (store.Build, error) {
	id, err := engine.ParseBuildID(string(id))
	if err != nil {
		return store.Build{}, err
	}
	return s.Store.Build(ctx, caller.Org, id)
}

func (s *Builds) get(ctx context.Context, caller Caller, id engine.BuildID) (engine.Build, error) {
	build, err := s.find(ctx, caller, id)
	return build.Build, err
}

// admitToBuild returns a build for a call that decides what runs with its creator's secrets, or that sees them.
func (s *Builds) admitToBuild(ctx context.Context, caller Caller, id engine.BuildID) (engine.Build, error) {
	build, err := s.get(ctx, caller, id)
	if err == nil && build.CreatedBy != caller.Owner.User {
		return engine.Build{}, engine.Errorf(engine.CodeForbidden,
			"build %s may use secrets, so only its creator can upload to it, start it or enter it: create your own build", build.ID)
	}
	return build, err
}

// awaitEnd returns a build's latest state when the build or ctx has ended.
func (s *Builds) awaitEnd(ctx context.Context, caller Caller, build engine.Build) (engine.Build, error) {
	err := s.Store.Watch(ctx, store.BuildTopic(build.ID), func() (bool, error) {
		latest, err := s.get(ctx, caller, build.ID)
		if err == nil {
			build = latest
		}
		return build.State.Done(), err
	})
	return build, err
}

// List returns the builds, newest first.
func (s *Builds) List(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Build], error) {
	before, err := parseCursor(page, engine.ParseBuildID)
	if err != nil {
		return engine.Page[engine.Build]{}, err
	}
	found, err := s.Store.Builds(ctx, caller.Org, store.BuildQuery{Before: before, Limit: page.size() + 1})
	return pageOf(page, shown(found, publicBuild), func(last engine.Build) string { return string(last.ID) }), err
}

// Upload passes an input of a waiting build to its worker.
func (s *Builds) Upload(
	ctx context.Context, caller Caller, target workerapi.UploadTarget, body io.Reader,
) (missing engine.MissingContent, err error) {
	build, err := s.admitToBuild(ctx, caller, target.Build)
	switch {
	case err != nil:
		return missing, err
	case build.State != engine.BuildWaiting:
		return missing, engine.Errorf(engine.CodeConflict,
			"build %s takes no more uploads, since it %s: create another", build.ID, describeState(build))
	}
	builder, err := s.builder(ctx, build.Worker)
	if err != nil {
		return missing, err
	}
	target.Build = build.ID
	missing, err = builder.Upload(ctx, target, body)
	if missing.Digests == nil {
		missing.Digests = []engine.Digest{}
	}
	return missing, err
}

func describeState(build engine.Build) string {
	if build.Failure != nil {
		return fmt.Sprintf("has ended (%s)", build.Failure.Message)
	}
	return "is in the state " + string(build.State)
}

// Start starts a waiting build. It takes no key: a repeat has no further effect, and the request must never be stored.
func (s *Builds) Start(ctx context.Context, caller Caller, id engine.BuildID, request engine.StartBuild) (engine.Build, error) {
	build, err := s.admitToBuild(ctx, caller, id)
	if err := cmp.Or(err, request.Validate()); err != nil || build.State != engine.BuildWaiting {
		return build, err
	}
	if err := s.start(ctx, build, request); err != nil {
		return engine.Build{}, err
	}
	return s.get(ctx, caller, build.ID)
}

func (s *Builds) start(ctx context.Context, build engine.Build, start engine.StartBuild) error {
	builder, err := s.builder(ctx, build.Worker)
	if err == nil {
		err = builder.StartBuild(ctx, build.ID, start)
	}
	if err != nil {
		return err
	}
	return s.Store.StartBuild(context.WithoutCancel(ctx), build.ID)
}

// Cancel stops a build, unless it has ended.
func (s *Builds) Cancel(ctx context.Context, caller Caller, id engine.BuildID) (engine.Build, error) {
	build, err := s.get(ctx, caller, id)
	if err != nil || build.State.Done() {
		return build, err
	}
	if err := s.cancel(ctx, build); err != nil {
		return engine.Build{}, err
	}
	return s.get(ctx, caller, build.ID)
}

// cancel tells the store first: from then on the build cannot move its tag, whatever its worker does.
func (s *Builds) cancel(ctx context.Context, build engine.Build) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err := s.Store.FinishBuild(ctx, workerapi.BuildResult{ID: build.ID, State: engine.BuildCanceled}); err != nil {
		return err
	}
	builder, err := s.builder(ctx, build.Worker)
	if err == nil {
		err = builder.CancelBuild(ctx, build.ID)
	}
	if err != nil {
		s.Log.Warn("could not stop a canceled build; its worker's next report will", "build", build.ID, "error", err)
	}
	return nil
}
