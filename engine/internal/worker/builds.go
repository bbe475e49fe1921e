package worker

import (
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/workerapi"
)

// Builds implements workerapi.Worker.
func (w *Worker) Builds() workerapi.Builder { return pruner{Builder: w.builds, deps: w.deps} }

func openBuilds(dir string, blobs blob.Store, d *sandbox.Deps) (*build.Service, error) {
	stalled := func(m *machine.Machine) bool {
		return d.Capacity.Disk.Stalled(string(m.ID())) || d.Capacity.Memory.VMsStopped() && m.Cgroup().Stalled()
	}
	return build.Open(build.Config{
		Dir: dir, BuildVM: buildvm.Config{StartVM: d.Pools.Start, Provision: d.Provision, Stalled: stalled}, BootSnapshots: d.BootSnapshots, Blobs: blobs,
		Gateway: d.Gateway, OpenGate: d.OpenGate, FreeDiskMiB: d.Capacity.Disk.FreeMiB, Log: d.Log,
		Admit: func(size engine.Resources) error {
			if err := d.BootSnapshots.Provisioned(); err != nil {
				return err
			}
			// The reservation ends at once: a build's VM starts later, and lives too long for others to wait for it.
			done, err := d.Capacity.Reserve(context.Background(), size)
			if err == nil {
				done()
			}
			return err
		},
	})
}

// pruner extends the builder's Prune to the boot snapshots that no warm pool wants.
type pruner struct {
	workerapi.Builder
	deps *sandbox.Deps
}

func (p pruner) Prune(ctx context.Context, spec workerapi.PruneSpec) (int64, error) {
	defer p.deps.Capacity.Disk.Freed()
	pruned := func(key bootsnapshot.Key) bool {
		return spec.BootSnapshots || slices.Contains(spec.Releases, key.Template)
	}
	if err := p.deps.Pools.Forget(ctx, pruned); err != nil {
		return 0, err
	}
	freed, err := p.Builder.Prune(ctx, spec)
	if err != nil || !spec.BootSnapshots {
		return freed, err
	}
	ofBootSnapshots, err := p.deps.BootSnapshots.DropUnused(p.deps.Pools.Wanted())
	return freed + ofBootSnapshots, err
}
