package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
)

// planFromSnapshot plans the create of a request that names a snapshot.
func (s *Sandboxes) planFromSnapshot(
	ctx context.Context, pending *pendingCreate, caller Caller, request engine.CreateSandbox,
) (store.NewSandbox, error) {
	snapshot, err := s.Store.Snapshot(ctx, caller.Org, request.FromSnapshot)
	if err != nil {
		return store.NewSandbox{}, err
	}
	ref, err := engine.ParseTemplateRef(snapshot.Template)
	if err != nil {
		return store.NewSandbox{}, err
	}
	origin := store.Origin{Snapshot: snapshot.ID, Release: snapshot.TemplateDigest}
	return s.planRestore(ctx, pending, caller, request, ref, snapshot, origin)
}

// planFromPublished plans the create of a request whose template is a published snapshot.
func (s *Sandboxes) planFromPublished(
	ctx context.Context, pending *pendingCreate, caller Caller, request engine.CreateSandbox,
	ref engine.TemplateRef, template engine.Template,
) (store.NewSandbox, error) {
	snapshot, err := s.Store.TemplateSnapshot(ctx, caller.Org, template.Manifest.Snapshot)
	if err != nil {
		return store.NewSandbox{}, err
	}
	size := snapshot.Resources
	if placement.Size(engine.Node{}, template.Manifest, request.Resources) != size || len(request.Volumes) > 0 {
		return store.NewSandbox{}, invalid(
			"template %s is a snapshot, which fixes the size (%d vCPUs, %d MiB, a disk of %d MiB) and the volumes: leave those out",
			ref, size.VCPU, size.MemoryMiB, size.DiskMiB)
	}
	origin := store.Origin{Snapshot: snapshot.ID, Release: template.Digest, Published: true}
	return s.planRestore(ctx, pending, caller, request, ref, snapshot, origin)
}

func (s *Sandboxes) planRestore(
	ctx context.Context, pending *pendingCreate, caller Caller, request engine.CreateSandbox,
	ref engine.TemplateRef, snapshot store.Snapshot, origin store.Origin,
) (store.NewSandbox, error) {
	settings, err := overlay(snapshot.Settings, request)
	if err := cmp.Or(err, s.secrets.check(ctx, caller, request.Secrets)); err != nil {
		return store.NewSandbox{}, err
	}
	origin.SecretsNamed = request.Secrets != nil
	template := cmp.Or(origin.Release, settings.Template.Digest)
	choice, err := pending.place(ctx, template, func(workers []store.Worker) (placement.Choice, error) {
		return placeRestore(workers, snapshot)
	})
	return store.NewSandbox{
		ID: pending.sandbox, Org: caller.Org, CreatedBy: caller.Owner.User, Name: request.Name, Template: ref,
		Metadata:  request.Metadata,
		Resources: snapshot.Resources, Worker: choice.Worker.ID, VMM: choice.Worker.VMM, Settings: settings, Origin: origin,
		IdleTimeout: cmp.Or(request.IdleTimeout, &snapshot.IdleTimeout), IdleAction: cmp.Or(request.IdleAction, snapshot.IdleAction),
	}, err
}

// overlay puts what a request gives in place of a snapshot's settings. Variables are replaced one by one.
func overlay(settings store.Settings, request engine.CreateSandbox) (store.Settings, error) {
	env := map[string]string{}
	maps.Copy(env, settings.Env)
	maps.Copy(env, request.Env)
	settings.Env = env
	if request.Secrets != nil {
		settings.Secrets = request.Secrets
	}
	chosen := cmp.Or(request.NetworkPolicy, settings.NetworkPolicy, new(engine.NetworkNone.Policy()))
	network, err := policy.Change(*chosen, engine.ChangeNetwork{Deny: request.NetworkDeny})
	settings.NetworkPolicy = &network
	return settings, err
}

// placeRestore prefers a worker that has the snapshot and enough free memory.
// One that is in the shared store can go to any other.
func placeRestore(workers []store.Worker, snapshot store.Snapshot) (placement.Choice, error) {
	release, size := snapshot.Settings.Template, snapshot.Resources
	// One that is being made is shared by the time that it is ready, if there is another worker to share it with.
	portable := snapshot.Shared != nil || (snapshot.State == engine.SnapshotCreating && len(workers) > 1)
	holders := slices.DeleteFunc(slices.Clone(workers), func(w store.Worker) bool {
		has := w.ID == snapshot.Worker || slices.Contains(w.Snapshots, snapshot.ID)
		return !has || (portable && w.Capacity.FreeMemoryMiB < size.MemoryMiB)
	})
	if choice, err := placement.Place(holders, release, size); err == nil || !portable {
		return choice, err
	}
	// Memory fits only the VMM that saved it. On another, the sandbox boots from the snapshot's disk.
	alike := slices.DeleteFunc(slices.Clone(workers), func(w store.Worker) bool { return w.VMM != snapshot.VMM })
	if choice, err := placement.Place(alike, release, size); err == nil {
		return choice, nil
	}
	return placement.Place(workers, release, size)
}
