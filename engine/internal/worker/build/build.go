package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const (
	// idleTimeout cancels a build whose client has gone before starting it.
	idleTimeout       = 15 * time.Minute
	diskCheckInterval = 250 * time.Millisecond
)

var (
	errCanceled = errors.New("the build was canceled")
	errIdle     = engine.Errorf(engine.CodeFailedPrecondition,
		"the build was not started within 15 minutes of its last upload: create another")
	errDiskFull = engine.Errorf(engine.CodeCapacityUnavailable,
		"the worker's disk is full: free disk space with `space prune --all` or `space rm`, or delete other files")
)

// build is an unfinished build.
type build struct {
	service *Service
	spec    workerapi.BuildSpec
	cache   scope
	dir     string
	created time.Time
	events  *events

	ctx    context.Context
	cancel context.CancelCauseFunc
	idle   *time.Timer
	// started closes when the client starts the build, and cleared once the build's VMs and scratch files are gone.
	started, cleared chan struct{}

	// input is locked by each upload and by start. The fields below it do not change once the build has started.
	input                     sync.Mutex
	listings                  map[engine.ContextName]*listing
	hasArchive, hasContextTar bool
	// begin has credentials and secrets, and is cleared when the build ends.
	begin engine.StartBuild

	agents *agents
}

func (s *Service) newBuild(spec workerapi.BuildSpec, cache scope) (*build, error) {
	b := &build{
		service: s, spec: spec, cache: cache, dir: filepath.Join(s.workDir(), string(spec.ID)), created: time.Now(),
		started: make(chan struct{}), cleared: make(chan struct{}), listings: map[engine.ContextName]*listing{}, agents: newAgents(),
	}
	if err := errors.Join(cache.makeDirs(), os.MkdirAll(b.path(stepsDir), 0o700)); err != nil {
		return nil, err
	}
	file, err := createLogFile(b.path("events"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	b.events = newEvents(file)
	b.ctx, b.cancel = context.WithCancelCause(s.ctx)
	b.idle = time.AfterFunc(idleTimeout, func() {
		if !isClosed(b.started) {
			b.cancel(errIdle)
		}
	})
	return b, nil
}

func (b *build) path(name string) string { return filepath.Join(b.dir, name) }

func (b *build) start(start engine.StartBuild) error {
	if isClosed(b.started) || b.ctx.Err() != nil {
		return nil
	}
	b.input.Lock()
	defer b.input.Unlock()
	if isClosed(b.started) {
		return nil
	}
	if b.spec.Request.Archive && !b.hasArchive {
		return engine.Errorf(engine.CodeFailedPrecondition, "the build has no archive yet: upload it, and then start the build")
	}
	for _, listing := range b.listings {
		if len(listing.missing) > 0 {
			return engine.Errorf(engine.CodeFailedPrecondition,
				"the content of %d files of a context is still missing: upload it, and then start the build", len(listing.missing))
		}
	}
	b.begin = start
	close(b.started)
	return nil
}

// supervise runs the build once it is started, then cleans up and reports the result.
func (b *build) supervise() {
	s := b.service
	manifest, err := b.runWhenSlotFree()
	result := b.resultOf(manifest, err)
	b.cancel(nil)
	b.idle.Stop()
	b.events.flush()
	if isClosed(b.started) {
		b.begin = engine.StartBuild{}
	}
	clearErr := b.events.file.moveTo(s.finishedLog(b.spec.ID))
	if failure, ok := errors.AsType[*steps.Failure](err); ok && failure.State != nil && result.Failure != nil && b.checkDisk() == nil {
		result.Failure.Debuggable = true
		s.keepFailure(b, failure.State)
	} else {
		clearErr = errors.Join(clearErr, os.RemoveAll(b.dir))
	}
	if clearErr != nil {
		s.config.Log.Warn("cannot clear a build's files", "build", b.spec.ID, "error", clearErr)
	}
	close(b.cleared)

	err = s.finish(result)
	if err != nil && result.State == engine.BuildSucceeded {
		err = s.finish(failed(b.spec.ID, manifest, fmt.Errorf("record the release: %w", err)))
	}
	if err != nil {
		s.config.Log.Warn("cannot report the end of a build", "build", b.spec.ID, "error", err)
	}
	s.mu.Lock()
	delete(s.builds, b.spec.ID)
	s.mu.Unlock()
	b.events.file.end()
	s.requestEviction()
}

func (b *build) runWhenSlotFree() (manifest []byte, err error) {
	s := b.service
	select {
	case <-b.started:
	case <-b.ctx.Done():
		return nil, b.ctx.Err()
	}
	select {
	case s.slots <- struct{}{}:
	default:
		b.events.notice("waiting for one of the %d running builds to end", cap(s.slots))
		select {
		case s.slots <- struct{}{}:
		case <-b.ctx.Done():
			return nil, b.ctx.Err()
		}
	}
	defer func() { <-s.slots }()
	if err := s.config.Admit(b.spec.Size); err != nil {
		return nil, err
	}
	go b.watchDisk()
	return b.run()
}

// watchDisk cancels the build before it uses up the disk reserve, which running sandboxes need.
func (b *build) watchDisk() {
	for b.checkDisk() == nil {
		if !retry.Sleep(b.ctx, diskCheckInterval) {
			return
		}
	}
	b.cancel(errDiskFull)
}

func (b *build) checkDisk() error {
	if free, err := b.service.config.FreeDiskMiB(); err == nil && free == 0 {
		return errDiskFull
	}
	return nil
}

// resultOf reports the cause of a canceled context in place of err, which is then only a consequence.
func (b *build) resultOf(manifest []byte, err error) workerapi.BuildResult {
	cause := context.Cause(b.ctx)
	if cause == nil && isDiskFull(err) {
		cause = errDiskFull
	}
	switch {
	case errors.Is(cause, errCanceled):
		return workerapi.BuildResult{ID: b.spec.ID, State: engine.BuildCanceled, Manifest: manifest}
	case err == nil:
		return workerapi.BuildResult{ID: b.spec.ID, State: engine.BuildSucceeded, Manifest: manifest}
	case cause == nil:
		return failed(b.spec.ID, manifest, err)
	}
	result := failed(b.spec.ID, manifest, cause)
	result.Failure.Step = b.events.unfinishedStep()
	return result
}

func failed(id engine.BuildID, manifest []byte, err error) workerapi.BuildResult {
	failure := engine.BuildFailure{Code: engine.CodeOf(err), Reason: engine.ReasonOf(err), Message: err.Error()}
	if step, ok := errors.AsType[*steps.Failure](err); ok {
		failure = step.BuildFailure
	}
	return workerapi.BuildResult{ID: id, State: engine.BuildFailed, Manifest: manifest, Failure: &failure}
}

func (s *Service) finish(result workerapi.BuildResult) error {
	return s.callControl(s.ctx, func(ctx context.Context, control workerapi.Control) error { return control.FinishBuild(ctx, result) })
}

// callControl retries a call until the control plane answers. If until has already ended, it tries only once.
func (s *Service) callControl(until context.Context, call func(context.Context, workerapi.Control) error) error {
	select {
	case <-s.connected:
	case <-until.Done():
		if !isClosed(s.connected) {
			return context.Cause(until)
		}
	}
	for {
		timeout := time.Minute
		if until.Err() != nil {
			timeout = 2 * time.Second
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		err := call(ctx, s.control)
		unanswered := engine.CodeOf(err) == engine.CodeServiceUnavailable || err != nil && ctx.Err() != nil
		cancel()
		if !unanswered || !retry.Sleep(until, 500*time.Millisecond) {
			return err
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
