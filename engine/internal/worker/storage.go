package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const evictionInterval = 30 * time.Second

// storageAPI implements workerapi.Storage.
type storageAPI struct {
	*registry
	layout         layout
	snapshots      *snapshotStore
	buildCachesDir string
}

func (a storageAPI) DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return a.snapshots.remove(ctx, id, a.deps.Discard)
}

func (a storageAPI) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	if err := a.checkUnattached(id); err != nil {
		return workerapi.Shared{}, err
	}
	return a.deps.Volumes.Share(ctx, id)
}

func (a storageAPI) Export(ctx context.Context, spec workerapi.ExportSpec) (workerapi.Shared, error) {
	if spec.Volume == "" {
		ref, err := a.snapshots.acquire(spec.Snapshot)
		if err != nil {
			return workerapi.Shared{}, err
		}
		defer ref.release()
		return a.snapshots.share(ctx, a.deps.SharedStore, a.snapshots.dir(spec.Snapshot, false),
			workerapi.SnapshotSpec{Snapshot: spec.Snapshot, Previous: spec.Previous})
	}
	if err := a.checkUnattached(spec.Volume); err != nil {
		return workerapi.Shared{}, err
	}
	shared, err := a.deps.Volumes.Export(ctx, spec.Volume, blob.Prefix(spec.Prefix))
	return shared, cmp.Or(err, a.checkUnattached(spec.Volume)) // a sandbox may have got it just before the upload
}

func (a storageAPI) DeleteVolume(_ context.Context, id engine.VolumeID) error {
	if err := a.checkUnattached(id); err != nil {
		return err
	}
	return a.deps.Volumes.Delete(id)
}

func (a storageAPI) EraseDeleted(_ context.Context, ids []engine.SandboxID) (freed int64, err error) {
	var dirs []string
	for _, id := range a.deps.Deleted.List() {
		if slices.Contains(ids, id) {
			dirs = append(dirs, a.deps.Deleted.Path(id))
		}
	}
	if len(dirs) == 0 {
		return 0, nil
	}
	others := []string{a.layout.templates(), a.layout.bootSnapshots()}
	freed = disk.Usage(append(others, dirs...)...) - disk.Usage(others...)
	return freed, a.deps.Deleted.Erase(a.deps.Discard, dirs...)
}

// eraseOldestDeleted frees disk space at once, and reports whether it erased anything.
func (w *Worker) eraseOldestDeleted() bool {
	deleted := &w.deps.Deleted
	ids := deleted.List()
	if len(ids) == 0 {
		return false
	}
	w.deps.Log.Warn("disk space is low, so a deleted sandbox can no longer be recovered", "sandbox", ids[0])
	defer w.reportSoon()
	return deleted.Erase(disk.Discard, deleted.Path(ids[0])) == nil
}

func (w *Worker) evictBootSnapshots(ctx context.Context) {
	failures := capacity.Failures{Log: w.deps.Log, Doing: "evict unused boot snapshots"}
	for retry.Sleep(ctx, evictionInterval) {
		failures.Note(w.deps.BootSnapshots.Evict(w.deps.Pools.Wanted(), w.deps.Capacity.Disk.Low()))
	}
}

// KeepWritable frees disk space for a small write, such as the store's, if something has filled the worker's disk.
func (w *Worker) KeepWritable() {
	if err := w.deps.Capacity.Disk.KeepWritable(); err != nil {
		w.deps.Log.Warn("cannot free space on a full disk", "error", err)
	}
}
