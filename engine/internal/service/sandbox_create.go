package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Create records a sandbox on the worker that suits it best, with the operation that starts it.
func (s *Sandboxes) Create(ctx context.Context, caller Caller, request engine.CreateSandbox, options Options) (engine.OperationRef, error) {
	if err := request.Validate(); err != nil {
		return engine.OperationRef{}, err
	}
	return operate(ctx, s.shared, caller, options, request, func(id engine.OperationID) (store.Operation, error) {
		if err := s.Store.CheckName(ctx, caller.Org, store.SandboxKind, request.Name); err != nil {
			return store.Operation{}, err
		}
		unlock, err := s.lockPlacement(ctx)
		if err != nil {
			return store.Operation{}, err
		}
		defer unlock()
		sandbox, err := s.plan(ctx, caller, request)
		if err != nil {
			return store.Operation{}, err
		}
		sandbox.Deadline, sandbox.Annotations = request.Deadline, request.Annotations
		return s.Store.CreateSandbox(ctx, id, sandbox)
	})
}

// plan resolves a request's template, size and worker, so that one commit records all that a create needs.
func (s *Sandboxes) plan(ctx context.Context, caller Caller, request engine.CreateSandbox) (store.NewSandbox, error) {
	if request.FromSnapshot != "" {
		return s.planFromSnapshot(ctx, caller, request)
	}
	ref, template, err := s.templates.resolveOrBuild(ctx, caller, request.Template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if template.Manifest.Snapshot != "" {
		return s.planFromPublished(ctx, caller, request, ref, template)
	}
	network, err := initialPolicy(request, template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if err := s.secrets.check(ctx, caller, request.Secrets); err != nil {
		return store.NewSandbox{}, err
	}
	workers, err := s.candidates(ctx)
	if err != nil {
		return store.NewSandbox{}, err
	}
	release := releaseOf(template)
	choice, mounts, err := s.placeWithVolumes(ctx, caller, workers, release, request)
	return store.NewSandbox{
		ID: engine.NewSandboxID(), Org: caller.Org, CreatedBy: caller.Owner.User, Name: request.Name, Template: ref,
		Metadata: request.Metadata, Resources: choice.Resources, Worker: choice.Worker.ID, VMM: choice.Worker.VMM,
		IdleTimeout: request.IdleTimeout, IdleAction: request.IdleAction,
		Settings: store.Settings{Template: release, Env: request.Env, NetworkPolicy: &network, Secrets: request.Secrets}, Mounts: mounts,
	}, err
}

// initialPolicy returns the request's policy, else the template's, else the open one, less what the request denies.
func initialPolicy(request engine.CreateSandbox, template engine.Template) (engine.NetworkPolicy, error) {
	chosen := cmp.Or(request.NetworkPolicy, template.Manifest.Config.Network, new(engine.NetworkOpen.Policy()))
	return policy.Change(*chosen, engine.ChangeNetwork{Deny: request.NetworkDeny})
}

// placeWithVolumes prefers the worker that has most of the request's volumes. The other volumes move to it.
func (s *Sandboxes) placeWithVolumes(
	ctx context.Context, caller Caller, workers []store.Worker, release workerapi.Release, request engine.CreateSandbox,
) (placement.Choice, []store.Mount, error) {
	var mounts []store.Mount
	held := map[engine.WorkerID]int{}
	for _, mount := range request.Volumes {
		volume, err := s.Store.Volume(ctx, caller.Org, mount.Volume)
		switch {
		case err != nil:
			return placement.Choice{}, nil, err
		case slices.ContainsFunc(mounts, func(earlier store.Mount) bool { return earlier.ID == volume.ID }):
			return placement.Choice{}, nil, invalid("volume %s is given twice: give each once", volume.Name)
		case volume.Worker != "" && volume.AttachedTo == nil &&
			!slices.ContainsFunc(workers, func(w store.Worker) bool { return w.ID == volume.Worker && w.Ready }):
			return placement.Choice{}, nil, engine.Errorf(engine.CodeServiceUnavailable,
				"volume %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready", volume.Name, volume.Worker)
		}
		held[volume.Worker]++
		mounts = append(mounts, store.Mount{ID: volume.ID, VolumeMount: engine.VolumeMount{Volume: volume.Name, Path: mount.Path}})
	}
	holders := slices.DeleteFunc(slices.Clone(workers), func(w store.Worker) bool { return held[w.ID] == 0 })
	slices.SortStableFunc(holders, func(a, b store.Worker) int { return held[b.ID] - held[a.ID] })
	for i := range holders {
		if choice, err := placement.Place(holders[i:i+1], release, request.Resources); err == nil {
			return choice, mounts, nil
		}
	}
	choice, err := placement.Place(workers, release, request.Resources)
	return choice, mounts, err
}
