package service

import (
	"cmp"
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Update changes a sandbox's settings. It takes no key: a repeat only restarts the timers.
func (s *Sandboxes) Update(ctx context.Context, caller Caller, id engine.SandboxID, request engine.UpdateSandbox) (engine.Sandbox, error) {
	sandbox, err := s.admit(ctx, caller, id)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.Sandbox{}, err
	}
	err = cmp.Or(s.Store.CheckName(ctx, caller.Org, store.SandboxKind, request.Name), s.secrets.check(ctx, caller, request.AddSecrets),
		s.checkFit(ctx, sandbox.Worker, request.Resources))
	if err != nil {
		return engine.Sandbox{}, err
	}
	updated, err := s.Store.UpdateSandbox(ctx, caller.Org, sandbox.ID, request)
	if err == nil && request.ChangesSecrets() {
		err = s.secrets.networks.push(ctx, sandbox.ID)
	}
	if err == nil && (request.Name != "" || request.Resources.DiskMiB != 0) {
		err = s.applyIfRunning(ctx, updated)
	} else if !request.ChangesSecrets() {
		return updated.Sandbox, err
	}
	if err != nil {
		return engine.Sandbox{}, err
	}
	return s.Get(ctx, caller, sandbox.ID)
}

// checkFit refuses a size that a restart could not give a sandbox on its worker.
func (s *Sandboxes) checkFit(ctx context.Context, id engine.WorkerID, size engine.Resources) error {
	if size.VCPU == 0 && size.MemoryMiB == 0 {
		return nil
	}
	worker, err := s.Store.Worker(ctx, id)
	if err != nil {
		return err
	}
	return placement.Choice{Worker: worker, Resources: size}.Misfit()
}

// applyIfRunning gives a guest its name and its pending disk size. One that cannot take them now gets the name when it
// wakes, and the disk when it restarts.
func (s *Sandboxes) applyIfRunning(ctx context.Context, sandbox store.Sandbox) error {
	if sandbox.State != engine.StateRunning || sandbox.WorkerAway {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	update := workerapi.LiveUpdate{ID: sandbox.ID, DiskMiB: sandbox.PendingResources.DiskMiB}
	if sandbox.Name != nil {
		update.Name = *sandbox.Name
	}
	worker, err := s.Workers.Worker(ctx, sandbox.Worker)
	if applied := err == nil && worker.Update(ctx, update) == nil; !applied || update.DiskMiB == 0 {
		return nil
	}
	return s.Store.RecordDisk(ctx, sandbox, update.DiskMiB)
}
