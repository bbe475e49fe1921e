package api_test

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
)

// keptState is what the fake worker keeps apart from its sandboxes.
type keptState struct {
	snapshots map[engine.SnapshotID]bool
	// volumes has each volume's data, which is the names of the sandboxes that have started with it.
	volumes      map[engine.VolumeID]string
	attached     map[engine.SandboxID][]engine.VolumeID
	deletedDisks map[engine.SandboxID]bool
	// restores records the last Restore of each sandbox.
	restores map[engine.SandboxID]workerapi.SandboxSpec
	// beforeSnapshot can delay or fail a Snapshot.
	beforeSnapshot func(context.Context) error
	// deleteErr fails Delete.
	deleteErr error
}

func newKeptState() keptState {
	return keptState{
		snapshots:    map[engine.SnapshotID]bool{},
		volumes:      map[engine.VolumeID]string{},
		attached:     map[engine.SandboxID][]engine.VolumeID{},
		deletedDisks: map[engine.SandboxID]bool{},
		restores:     map[engine.SandboxID]workerapi.SandboxSpec{},
	}
}

// newBranchRig has the usual worker, and one more for each id. If there are several, they share a store.
func newBranchRig(t testing.TB, ids ...engine.WorkerID) (*rig, []*memoryWorker) {
	r := newRig(t)
	workers := r.withWorkers(append([]engine.WorkerID{workerID}, ids...), func(w *memoryWorker) {
		if w.shares {
			w.blobs = r.config.Blobs
		}
	})
	r.reportKept(workers...)
	return r, workers
}

// reportKept is hear with the workers' snapshots and volumes.
func (r *rig) reportKept(workers ...*memoryWorker) {
	for _, w := range workers {
		report, kept := w.report(), w.held()
		report.Snapshots, report.Volumes = slices.Collect(maps.Keys(kept.snapshots)), slices.Collect(maps.Keys(kept.volumes))
		r.check(r.control.Report(r.Context(), report))
	}
}

func (r *rig) discard(id engine.SandboxID) {
	r.Helper()
	r.finish(r.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
}

func (r *rig) hasBlobsUnder(prefix blob.Prefix) bool {
	keys, err := r.config.Blobs.List(r.Context(), prefix)
	r.check(err)
	return len(keys) > 0
}

func (w *memoryWorker) keep(change func(*keptState)) {
	w.edit(func(s *workerState) { change(&s.keptState) })
}

func (w *memoryWorker) held() (kept keptState) {
	w.keep(func(k *keptState) {
		kept = *k
		kept.snapshots, kept.volumes, kept.restores = maps.Clone(k.snapshots), maps.Clone(k.volumes), maps.Clone(k.restores)
	})
	return kept
}

// holdCaptures makes each Snapshot wait for the error that end is given.
func (w *memoryWorker) holdCaptures() (end func(error)) {
	var result error
	ended := make(chan struct{})
	w.keep(func(k *keptState) {
		k.beforeSnapshot = func(ctx context.Context) error {
			select {
			case <-ended:
				return result
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return func(err error) { result = err; close(ended) }
}

func (k *keptState) attachVolumes(ctx context.Context, blobs blob.Store, spec workerapi.SandboxSpec) error {
	data := map[engine.VolumeID]string{}
	for _, volume := range spec.Volumes {
		content, has := k.volumes[volume.ID]
		if has = has || volume.Shared != nil; volume.Shared != nil && blobs != nil {
			keys, _ := blobs.List(ctx, blob.Prefix(volume.Shared.Prefix))
			if has = slices.Contains(keys, blob.Key(volume.Shared.Prefix)+blob.Key(volume.Shared.Digest)); has {
				content = string(volume.Shared.Digest)
			}
		}
		if !has && !volume.Fresh && spec.From.Shared == nil { // A suspended sandbox brings its volumes along.
			return engine.Errorf(engine.CodeNotFound, "no volume")
		}
		data[volume.ID] = content + spec.Name
	}
	maps.Copy(k.volumes, data)
	k.attached[spec.ID] = slices.Collect(maps.Keys(data))
	return nil
}

func (k *keptState) needDetached(id engine.VolumeID) error {
	for sandbox, volumes := range k.attached {
		if slices.Contains(volumes, id) {
			return engine.Errorf(engine.CodeConflict, "the volume is attached to sandbox %s", sandbox)
		}
	}
	return nil
}

func (w *memoryWorker) share(ctx context.Context, prefix blob.Prefix, name string) (*workerapi.Shared, error) {
	return &workerapi.Shared{Prefix: string(prefix), Digest: engine.Digest(name)}, w.blobs.Put(ctx, prefix.Key(name), strings.NewReader("x"), 1)
}

func (w *memoryWorker) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (saved workerapi.Saved, err error) {
	if hook := w.held().beforeSnapshot; hook != nil {
		if err := hook(ctx); err != nil {
			return saved, err
		}
	}
	err = w.try(func(s *workerState) error {
		sandbox, err := s.find(spec.ID)
		switch err = cmp.Or(err, s.fence(spec.ID, spec.Generation)); {
		case s.snapshots[spec.Snapshot]:
		case err != nil:
			return err
		case !s.hasVM(spec.ID) && sandbox.Phase != workerapi.PhaseSuspended:
			return engine.Errorf(engine.CodeFailedPrecondition, "the sandbox is %s", sandbox.Phase)
		}
		s.snapshots[spec.Snapshot] = true
		return nil
	})
	if err != nil {
		return saved, err
	}
	if saved.Bytes = 42; w.blobs != nil && !spec.Ephemeral {
		saved.Shared, err = w.share(ctx, blob.CapturePrefix(string(spec.Snapshot)), "manifest")
	}
	return saved, err
}

func (w *memoryWorker) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	err := w.activate(ctx, spec, func(s *workerState) error {
		if !s.snapshots[spec.From.Snapshot] && spec.From.Shared == nil {
			return engine.Errorf(engine.CodeNotFound, "worker %s has no snapshot %s", w.id, spec.From.Snapshot)
		}
		s.snapshots[spec.From.Snapshot], s.restores[spec.ID] = true, spec
		return nil
	})
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	return w.Inspect(ctx, spec.ID)
}

func (w *memoryWorker) DeleteSnapshot(_ context.Context, id engine.SnapshotID) error {
	w.keep(func(k *keptState) { delete(k.snapshots, id) })
	return nil
}

func (w *memoryWorker) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	if err := w.try(func(s *workerState) error { return s.needDetached(id) }); err != nil {
		return workerapi.Shared{}, err
	}
	shared, err := w.share(ctx, blob.VolumePrefix(id), cmp.Or(w.held().volumes[id], "empty"))
	return *shared, err
}

func (w *memoryWorker) Export(context.Context, workerapi.ExportSpec) (workerapi.Shared, error) {
	return workerapi.Shared{}, engine.Errorf(engine.CodeServiceUnavailable, "worker %s has no files to export", w.id)
}

func (w *memoryWorker) DeleteVolume(_ context.Context, id engine.VolumeID) error {
	return w.try(func(s *workerState) error {
		err := s.needDetached(id)
		if err == nil {
			delete(s.volumes, id)
		}
		return err
	})
}

func (w *memoryWorker) SoftDelete(_ context.Context, id engine.SandboxID) (kept bool, _ error) {
	w.edit(func(s *workerState) {
		if _, known := s.sandboxes[id]; known {
			s.deletedDisks[id] = true
		}
		s.forget(id)
		kept = s.deletedDisks[id]
	})
	return kept, nil
}

func (w *memoryWorker) EraseDeleted(_ context.Context, ids []engine.SandboxID) (int64, error) {
	w.keep(func(k *keptState) {
		maps.DeleteFunc(k.deletedDisks, func(id engine.SandboxID, _ bool) bool { return slices.Contains(ids, id) })
	})
	return 0, nil
}

// kept lists the deleted sandboxes whose disks the worker has.
func (w *memoryWorker) kept() (ids []engine.SandboxID) {
	w.keep(func(k *keptState) { ids = slices.Collect(maps.Keys(k.deletedDisks)) })
	return ids
}

func (w *memoryWorker) Usage(context.Context) (usage engine.WorkerUsage, _ error) {
	kept := w.held()
	for id := range kept.snapshots {
		usage.Items = append(usage.Items, engine.UsageItem{Kind: engine.UsageSnapshot, ID: string(id)})
	}
	for id := range kept.volumes {
		usage.Items = append(usage.Items, engine.UsageItem{Kind: engine.UsageVolume, ID: string(id)})
	}
	return usage, nil
}
