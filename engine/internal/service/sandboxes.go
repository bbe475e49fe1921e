package service

import (
	"cmp"
	"context"
	"io"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Sandboxes creates, finds and changes sandboxes.
type Sandboxes struct {
	*shared
	templates *Templates
	secrets   *Secrets
}

// Get returns a sandbox of the caller's organization.
func (s *Sandboxes) Get(ctx context.Context, caller Caller, id engine.SandboxID) (engine.Sandbox, error) {
	sandbox, err := s.sandbox(ctx, caller, id)
	return sandbox.Sandbox, err
}

// List returns the sandboxes that match ref and all the labels, newest first. A label is KEY=VALUE, or KEY for any value.
func (s *Sandboxes) List(ctx context.Context, caller Caller, page Page, ref string, labels []string) (engine.Page[engine.Sandbox], error) {
	before, err := parseCursor(page, engine.ParseSandboxID)
	if err != nil {
		return engine.Page[engine.Sandbox]{}, err
	}
	query := store.SandboxQuery{Ref: ref, Before: before, Limit: page.size() + 1}
	for _, text := range labels {
		label := store.Label{Key: text}
		if key, value, hasValue := strings.Cut(text, "="); hasValue {
			label = store.Label{Key: key, Value: &value}
		}
		if label.Key == "" {
			return engine.Page[engine.Sandbox]{}, invalid("label %.80q has no key: give KEY=VALUE, or KEY for any value", text)
		}
		query.Labels = append(query.Labels, label)
	}
	found, err := s.Store.Sandboxes(ctx, caller.Org, query)
	return pageOf(page, shown(found, publicSandbox), func(last engine.Sandbox) string { return string(last.ID) }), err
}

// Search is List for a caller that does its own paging.
func (s *Sandboxes) Search(ctx context.Context, caller Caller, query store.SandboxQuery) ([]engine.Sandbox, error) {
	found, err := s.Store.Sandboxes(ctx, caller.Org, query)
	return shown(found, publicSandbox), err
}

// Unsuspended returns all the organization's sandboxes that are not suspended.
func (s *Sandboxes) Unsuspended(ctx context.Context, caller Caller) ([]engine.Sandbox, error) {
	found, err := s.Store.UnsuspendedSandboxes(ctx, caller.Org)
	return shown(found, publicSandbox), err
}

// Change starts a delete, a restart, a pause, a suspend or a wake.
func (s *Sandboxes) Change(
	ctx context.Context, caller Caller, id engine.SandboxID, kind engine.OperationKind, options Options,
) (engine.OperationRef, error) {
	id, err := engine.ParseSandboxID(string(id))
	onlyFrees := kind == engine.OpDeleteSandbox || kind == engine.OpPauseSandbox || kind == engine.OpSuspendSandbox
	if err == nil && !onlyFrees {
		_, err = s.admit(ctx, caller, id)
	}
	if err != nil {
		return engine.OperationRef{}, err
	}
	return operate(ctx, s.shared, caller, options, struct{}{}, func(operation engine.OperationID) (store.Operation, error) {
		if kind == engine.OpDeleteSandbox {
			return s.Store.QueueDelete(ctx, operation, caller.Org, id)
		}
		return s.Store.Queue(ctx, store.Request{ID: operation, Kind: kind, Org: caller.Org, Sandbox: id})
	})
}

// Console opens a sandbox's serial console.
func (s *Sandboxes) Console(ctx context.Context, caller Caller, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	id, worker, err := s.workerOf(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	return worker.Console(ctx, id, follow)
}

// workerOf does not wait for the sandbox to run, since logs are needed most when a boot hangs.
func (s *shared) workerOf(ctx context.Context, caller Caller, id engine.SandboxID) (engine.SandboxID, workerapi.Worker, error) {
	sandbox, err := s.sandbox(ctx, caller, id)
	if err := cmp.Or(err, sandbox.Reachable()); err != nil {
		return "", nil, err
	}
	worker, err := s.Workers.Worker(ctx, sandbox.Worker)
	return sandbox.ID, worker, err
}
