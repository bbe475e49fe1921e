package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Guests leads into sandboxes for a listener that has tokens of its own, as E2B's has. It checks no ownership: the
// listener must have verified a token for the sandbox, and must call Admit before it lets a user in.
type Guests struct{ *shared }

// GoneError says that a sandbox does not exist, or does not run and may not be woken.
type GoneError struct {
	Sandbox engine.SandboxID
	// cause is the worker's error, if any. It stays in the chain, since guestapi passes on only errors that have a code.
	cause error
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("sandbox %s was not found, or is not running", e.Sandbox)
}
func (e *GoneError) Unwrap() error { return e.cause }

// Latest returns a sandbox of any organization, also for a while after its deletion.
func (s *Guests) Latest(ctx context.Context, id engine.SandboxID) (store.Sandbox, error) {
	return s.Store.AnySandbox(ctx, id)
}

// Find returns a sandbox of any organization. One that is deleted, or is being deleted, is a GoneError.
func (s *Guests) Find(ctx context.Context, id engine.SandboxID) (store.Sandbox, error) {
	sandbox, err := s.Latest(ctx, id)
	if engine.CodeOf(err) == engine.CodeNotFound || sandbox.State == engine.StateDeleting || sandbox.State == engine.StateDeleted {
		return sandbox, &GoneError{Sandbox: id}
	}
	return sandbox, err
}

// Await returns once a sandbox meets a condition.
func (s *Guests) Await(ctx context.Context, id engine.SandboxID, condition func(store.Sandbox) bool) error {
	return s.Store.Watch(ctx, store.SandboxTopic(id), func() (bool, error) {
		sandbox, err := s.Latest(ctx, id)
		return err == nil && condition(sandbox), err
	})
}

// Admit fails with CodeForbidden if the sandbox has another user's secret, and otherwise records the user's access.
func (s *Guests) Admit(ctx context.Context, sandbox store.Sandbox, user engine.UserName) error {
	return s.Store.AdmitUser(ctx, sandbox, user)
}

// NewestSandboxes lists sandboxes of all organizations, so that a listener can find the one that a signature is for.
func (s *Guests) NewestSandboxes(ctx context.Context, limit int) ([]store.Owned[engine.SandboxID], error) {
	return s.Store.NewestSandboxes(ctx, limit)
}

// NewestTokens lists tokens of all organizations, so that a listener can find the one that made a signature.
func (s *Guests) NewestTokens(ctx context.Context, limit int) ([]store.Owned[engine.TokenID], error) {
	return s.Store.NewestTokens(ctx, limit)
}

// ResumeRule returns the deadline that a paused or suspended sandbox gets when it is woken, or nil if it must not be woken.
type ResumeRule func(engine.Sandbox) *engine.SetDeadline

// Open returns a sandbox once it runs, with its worker. The worker's calls wake nothing: if the sandbox has been paused
// or suspended since, they fail with a GoneError.
func (s *Guests) Open(ctx context.Context, sandbox store.Sandbox, rule ResumeRule) (_ store.Sandbox, _ workerapi.Worker, err error) {
	if sandbox.State != engine.StateRunning {
		sandbox, err = s.running(ctx, sandbox, rule)
	}
	if err := cmp.Or(err, sandbox.Reachable()); err != nil {
		return sandbox, nil, err
	}
	route, err := s.router.routeTo(ctx, sandbox, reportGone)
	return sandbox, route.Worker, err
}

// running waits for the end of any change of state, since a suspend may be only the first half of a move.
func (s *Guests) running(ctx context.Context, sandbox store.Sandbox, rule ResumeRule) (_ store.Sandbox, err error) {
	id := sandbox.ID
	if sandbox.InTransit() {
		err = s.Store.Watch(ctx, store.SandboxTopic(id), func() (done bool, err error) {
			sandbox, err = s.Find(ctx, id)
			return !sandbox.InTransit() || usable(sandbox) != nil, err
		})
	}
	switch {
	case err != nil || sandbox.State == engine.StateRunning:
		return sandbox, err
	case sandbox.InTransit():
		return sandbox, sandbox.Reachable()
	}
	deadline := rule(sandbox.Sandbox)
	if deadline == nil || (sandbox.State != engine.StatePaused && sandbox.State != engine.StateSuspended) {
		return sandbox, &GoneError{Sandbox: id}
	}
	if sandbox, err = s.resume(ctx, sandbox, deadline); engine.CodeOf(err) == engine.CodeNotFound {
		err = &GoneError{id, err}
	}
	return sandbox, err
}

// resume ignores the end of ctx, since the wake would go on, and the sandbox must not run without a deadline.
func (s *Guests) resume(ctx context.Context, sandbox store.Sandbox, deadline *engine.SetDeadline) (store.Sandbox, error) {
	const resumeTimeout = 10 * time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	if _, err := s.router.wakeFrom(ctx, sandbox); err != nil {
		return sandbox, err
	}
	return s.Store.UpdateSandbox(ctx, sandbox.Org, sandbox.ID, engine.UpdateSandbox{Deadline: deadline})
}
