package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// sandboxAPI implements workerapi.Sandboxes. Each method finds or locks the sandbox, and package sandbox does the rest.
type sandboxAPI struct {
	*registry
	snapshots *snapshotStore
}

func (a sandboxAPI) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	l, err := a.lockNewest(ctx, spec)
	if err != nil {
		return err
	}
	defer l.Unlock()
	return l.Start(ctx, spec)
}

func (a sandboxAPI) Wake(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	l, err := a.lockNewest(ctx, spec)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer l.Unlock()
	err = l.Wake(ctx, spec)
	return l.Report(), err
}

// lockNewest is lock for a sandbox whose newest state may be in the shared store. It evicts an older copy first.
func (a sandboxAPI) lockNewest(ctx context.Context, spec workerapi.SandboxSpec) (*sandbox.Locked, error) {
	shared := spec.From.Suspended()
	if shared != nil {
		if err := a.Evict(ctx, workerapi.Step{ID: spec.ID, Generation: shared.Generation}); err != nil {
			return nil, err
		}
	}
	return a.lock(ctx, spec.ID, spec.Create || shared != nil)
}

func (a sandboxAPI) Pause(ctx context.Context, step workerapi.Step) error {
	return a.withLock(ctx, step.ID, func(l *sandbox.Locked) error { return l.Pause(ctx, step) })
}

func (a sandboxAPI) Suspend(ctx context.Context, step workerapi.Step) (saved workerapi.Saved, err error) {
	err = a.withLock(ctx, step.ID, func(l *sandbox.Locked) error {
		saved, err = l.Suspend(ctx, step)
		return err
	})
	return saved, err
}

func (a sandboxAPI) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (saved workerapi.Saved, err error) {
	ref, err := a.snapshots.acquire(spec.Snapshot)
	if err != nil {
		return saved, err
	}
	defer ref.release()
	ref.writing.Lock()
	defer ref.writing.Unlock()
	seal := func(dir string) (workerapi.Saved, error) {
		if spec.Ephemeral {
			return workerapi.Saved{}, nil
		}
		return a.sealSnapshot(ctx, spec, dir)
	}
	dir := a.snapshots.dir(spec.Snapshot, spec.Ephemeral)
	if sandbox.Exists(dir) {
		return seal(dir)
	}
	staged := dir + sandbox.StagedExt
	var source *machine.Machine
	err = a.withLock(ctx, spec.ID, func(l *sandbox.Locked) error {
		source = l.Machine()
		return l.Snapshot(ctx, spec, staged)
	})
	if engine.CodeOf(err) == engine.CodeNotFound && spec.Suspended != nil {
		if err = errors.Join(os.RemoveAll(staged), os.Mkdir(staged, 0o700)); err == nil {
			err = a.deps.SharedStore.Fetch(ctx, *spec.Suspended, staged)
		}
	}
	if err == nil {
		crashpoint.At("snapshot staged")
		saved, err = seal(staged) // the sandbox already runs again
	}
	if err == nil && spec.Ephemeral {
		err = os.Rename(staged, dir)
	} else if err == nil {
		err = durable.Rename(staged, dir)
	}
	if err != nil {
		return saved, errors.Join(err, a.deps.Discard(staged))
	}
	if !spec.Ephemeral { // the snapshot is whole even if its sandbox has gone meanwhile
		_ = a.withLock(ctx, spec.ID, func(l *sandbox.Locked) error { return l.KeepAsPrevious(source, dir) })
	}
	return saved, nil
}

// sealSnapshot makes the snapshot in dir durable, and in a cluster uploads it.
func (a sandboxAPI) sealSnapshot(ctx context.Context, spec workerapi.SnapshotSpec, dir string) (workerapi.Saved, error) {
	changed, err := capture.Seal(ctx, dir)
	saved := workerapi.Saved{Bytes: changed, Added: changed}
	if err == nil && spec.Previous.Snapshot != "" {
		if added, err := capture.Added(ctx, dir, a.snapshots.dir(spec.Previous.Snapshot, false)); err == nil { // it may be gone, or elsewhere
			saved.Added = min(added, changed)
		}
	}
	if err != nil || !a.deps.Share {
		return saved, err
	}
	shared, err := a.snapshots.share(ctx, a.deps.SharedStore, dir, spec)
	saved.Shared = &shared
	return saved, err
}

func (a sandboxAPI) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	// The snapshot is acquired before the sandbox's lock, as in Snapshot.
	ref, err := a.snapshots.acquire(spec.From.Snapshot)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer ref.release()
	dir, fetchErr := a.fetchSnapshot(ctx, ref, spec.From)
	// A rollback needs nothing of the sandbox's current state but its named volumes, so without them any worker can do it.
	l, err := a.lock(ctx, spec.ID, spec.Create || len(spec.Volumes) == 0 && spec.From.Shared != nil)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer l.Unlock()
	err = l.Restore(ctx, spec, dir, fetchErr)
	return l.Report(), err
}

// fetchSnapshot returns a snapshot's folder, and downloads the snapshot if the worker lacks it.
func (a sandboxAPI) fetchSnapshot(ctx context.Context, ref *snapshotRef, from workerapi.Source) (string, error) {
	ref.writing.Lock()
	defer ref.writing.Unlock()
	if ephemeral := a.snapshots.dir(from.Snapshot, true); sandbox.Exists(ephemeral) {
		return ephemeral, nil
	}
	dir := a.snapshots.dir(from.Snapshot, false)
	return dir, durable.BuildDir(dir, func(staged string) error {
		if from.Shared == nil {
			return engine.Errorf(engine.CodeNotFound,
				"worker %s has no snapshot %s: list them with `space snapshot ls`", a.deps.WorkerID, from.Snapshot)
		}
		return a.deps.SharedStore.Fetch(ctx, *from.Shared, staged)
	})
}

func (a sandboxAPI) Stop(ctx context.Context, id engine.SandboxID) error {
	return a.ifKnown(ctx, id, func(l *sandbox.Locked) error { return l.Stop(ctx, sandbox.StoppedReason) })
}

func (a sandboxAPI) Delete(ctx context.Context, id engine.SandboxID) error {
	if s, err := a.find(id); err == nil {
		s.AbortSuspend()
	}
	return a.ifKnown(ctx, id, func(l *sandbox.Locked) error { return l.Delete(ctx) })
}

func (a sandboxAPI) SoftDelete(ctx context.Context, id engine.SandboxID) (kept bool, err error) {
	if a.deps.Capacity.Disk.Low() { // a kept disk would be erased again at once
		err = a.Delete(ctx, id)
	} else {
		err = a.ifKnown(ctx, id, func(l *sandbox.Locked) error { return l.SoftDelete(ctx) })
	}
	return err == nil && sandbox.Exists(a.deps.Deleted.Path(id)), err
}

func (a sandboxAPI) Evict(ctx context.Context, step workerapi.Step) error {
	return a.ifKnown(ctx, step.ID, func(l *sandbox.Locked) error {
		if l.Record().Spec.Generation < step.Generation {
			l.Evict()
		}
		return nil
	})
}

func (a sandboxAPI) Inspect(ctx context.Context, id engine.SandboxID) (report workerapi.SandboxReport, err error) {
	err = a.withLock(ctx, id, func(l *sandbox.Locked) error {
		report = l.Report()
		return nil
	})
	return report, err
}

func (a sandboxAPI) SetNetwork(ctx context.Context, id engine.SandboxID, rules workerapi.Network) error {
	return a.withLock(ctx, id, func(l *sandbox.Locked) error { return l.SetNetwork(ctx, rules) })
}

func (a sandboxAPI) Update(ctx context.Context, update workerapi.LiveUpdate) error {
	return a.withLock(ctx, update.ID, func(l *sandbox.Locked) error { return l.Update(ctx, update) })
}

func (a sandboxAPI) Console(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	s, err := a.find(id)
	if err != nil {
		return nil, err
	}
	return s.Console(ctx, follow), nil
}

func (a sandboxAPI) NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	s, err := a.find(id)
	if err != nil {
		return nil, err
	}
	return s.NetworkLog(ctx, follow), nil
}

func (a sandboxAPI) Stats(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxStats, error) {
	ids = slices.Sorted(slices.Values(ids))
	return sandbox.Stats(ctx, slices.DeleteFunc(a.all(), func(s *sandbox.Sandbox) bool {
		_, asked := slices.BinarySearch(ids, s.ID)
		return !asked
	}))
}
