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
		pending, err := s.placer.begin(ctx)
		if err != nil {
			return store.Operation{}, err
		}
		defer pending.end()
		sandbox, err := s.plan(ctx, pending, caller, request)
		if err != nil {
			return store.Operation{}, err
		}
		sandbox.Deadline, sandbox.Annotations, sandbox.GenerateName = request.Deadline, request.Annotations, request.GenerateName
		return s.Store.CreateSandbox(ctx, id, sandbox)
	})
}

// plan resolves a request's template, size and worker, so that one commit records all that a create needs.
func (s *Sandboxes) plan(
	ctx context.Context, pending *pendingCreate, caller Caller, request engine.CreateSandbox,
) (store.NewSandbox, error) {
	if request.FromSnapshot != "" {
		return s.planFromSnapshot(ctx, pending, caller, request)
	}
	ref, template, err := s.templates.resolveOrBuild(ctx, caller, request.Template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if template.Manifest.Snapshot != "" {
		return s.planFromPublished(ctx, pending, caller, request, ref, template)
	}
	network, err := initialPolicy(request, template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	if err := s.secrets.check(ctx, caller, request.Secrets); err != nil {
		return store.NewSandbox{}, err
	}
	volumes, mounts, err := s.findVolumes(ctx, caller, request.Volumes)
	if err != nil {
		return store.NewSandbox{}, err
	}
	release := releaseOf(template)
	choice, err := pending.place(ctx, release.Digest, func(workers []store.Worker) (placement.Choice, error) {
		return placeWithVolumes(workers, volumes, release, request.Resources)
	})
	return store.NewSandbox{
		ID: pending.sandbox, Org: caller.Org, CreatedBy: caller.Owner.User, Name: request.Name, Template: ref,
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

func (s *Sandboxes) findVolumes(
	ctx context.Context, caller Caller, wanted []engine.VolumeMount,
) (volumes []engine.Volume, mounts []store.Mount, err error) {
	for _, mount := range wanted {
		volume, err := s.Store.Volume(ctx, caller.Org, mount.Volume)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(mounts, func(earlier store.Mount) bool { return earlier.ID == volume.ID }) {
			return nil, nil, invalid("volume %s is given twice: give each once", volume.Name)
		}
		volumes = append(volumes, volume.Volume)
		mounts = append(mounts, store.Mount{ID: volume.ID, VolumeMount: engine.VolumeMount{Volume: volume.Name, Path: mount.Path}})
	}
	return volumes, mounts, nil
}

// placeWithVolumes prefers the worker that has most of the volumes. The other volumes move to it.
func placeWithVolumes(
	workers []store.Worker, volumes []engine.Volume, release workerapi.Release, size engine.Resources,
) (placement.Choice, error) {
	held := map[engine.WorkerID]int{}
	for _, volume := range volumes {
		if volume.Worker != "" && volume.AttachedTo == nil &&
			!slices.ContainsFunc(workers, func(w store.Worker) bool { return w.ID == volume.Worker && w.Ready }) {
			return placement.Choice{}, engine.Errorf(engine.CodeServiceUnavailable,
				"volume %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready", volume.Name, volume.Worker)
		}
		held[volume.Worker]++
	}
	holders := slices.DeleteFunc(slices.Clone(workers), func(w store.Worker) bool { return held[w.ID] == 0 })
	slices.SortStableFunc(holders, func(a, b store.Worker) int { return held[b.ID] - held[a.ID] })
	for i := range holders {
		if choice, err := placement.Place(holders[i:i+1], release, size); err == nil {
			return choice, nil
		}
	}
	return placement.Place(workers, release, size)
}
