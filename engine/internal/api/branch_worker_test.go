package api_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// branchWorker is a memoryWorker that keeps snapshots and volumes. A volume's data is the names of the sandboxes that have had it.
type branchWorker struct {
	*memoryWorker
	id engine.WorkerID
	// blobs is nil without a shared store.
	blobs blob.Store

	guard sync.Mutex
	kept  keptState
}

type keptState struct {
	snapshots map[engine.SnapshotID]bool
	volumes   map[engine.VolumeID]string
	restores  map[engine.SandboxID]workerapi.SandboxSpec
	// beforeSnapshot can delay or fail a capture.
	beforeSnapshot func(context.Context) error
	deleteErr      error
}

// newBranchRig has one worker for each id. With several, they share a store.
func newBranchRig(t testing.TB, ids ...engine.WorkerID) (*rig, []*branchWorker) {
	r := newRig(t)
	r.stopController()
	var workers []*branchWorker
	for _, id := range append([]engine.WorkerID{workerID}, ids...) {
		w := &branchWorker{memoryWorker: r.worker, id: id, kept: keptState{
			snapshots: map[engine.SnapshotID]bool{}, volumes: map[engine.VolumeID]string{}, restores: map[engine.SandboxID]workerapi.SandboxSpec{},
		}}
		if id != workerID {
			w.memoryWorker = newMemoryWorker()
		}
		if len(ids) > 0 {
			w.blobs = r.config.Blobs
		}
		r.config.Workers.(fleet.Local)[id], workers = w, append(workers, w)
	}
	r.startController()
	r.reportKept(workers...)
	return r, workers
}

func (r *rig) reportKept(workers ...*branchWorker) {
	for _, w := range workers {
		report, kept := w.report(), w.held()
		report.Worker, report.Snapshots, report.Volumes = w.id, slices.Collect(maps.Keys(kept.snapshots)), slices.Collect(maps.Keys(kept.volumes))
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

func (w *branchWorker) keep(change func(*keptState)) {
	w.guard.Lock()
	defer w.guard.Unlock()
	change(&w.kept)
}

func (w *branchWorker) held() (kept keptState) {
	w.keep(func(k *keptState) {
		kept = *k
		kept.snapshots, kept.volumes, kept.restores = maps.Clone(k.snapshots), maps.Clone(k.volumes), maps.Clone(k.restores)
	})
	return kept
}

// holdCaptures makes each Snapshot wait for the error that end is given.
func (w *branchWorker) holdCaptures() (end func(error)) {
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

func (w *branchWorker) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	data := map[engine.VolumeID]string{}
	for _, volume := range spec.Volumes {
		content, has := w.held().volumes[volume.ID]
		if volume.Shared != nil {
			keys, _ := w.blobs.List(ctx, blob.Prefix(volume.Shared.Prefix))
			if has = slices.Contains(keys, blob.Key(volume.Shared.Prefix)+blob.Key(volume.Shared.Digest)); has {
				content = string(volume.Shared.Digest)
			}
		}
		if !has && !volume.Fresh {
			return engine.Errorf(engine.CodeNotFound, "no volume")
		}
		data[volume.ID] = content + spec.Name
	}
	err := w.memoryWorker.Start(ctx, spec)
	if err == nil {
		w.keep(func(k *keptState) { maps.Copy(k.volumes, data) })
	}
	return err
}

func (w *branchWorker) Delete(ctx context.Context, id engine.SandboxID) error {
	if err := w.held().deleteErr; err != nil {
		return err
	}
	return w.memoryWorker.Delete(ctx, id)
}

func (w *branchWorker) share(ctx context.Context, prefix blob.Prefix, name string) (*workerapi.Shared, error) {
	return &workerapi.Shared{Prefix: string(prefix), Digest: engine.Digest(name)}, w.blobs.Put(ctx, prefix.Key(name), strings.NewReader("x"), 1)
}

func (w *branchWorker) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (saved workerapi.Saved, err error) {
	if hook := w.held().beforeSnapshot; hook != nil {
		if err := hook(ctx); err != nil {
			return saved, err
		}
	}
	if _, err := w.Inspect(ctx, spec.ID); err != nil {
		return saved, err
	}
	w.keep(func(k *keptState) { k.snapshots[spec.Snapshot] = true })
	if saved.Bytes = 42; w.blobs != nil && !spec.Ephemeral {
		saved.Shared, err = w.share(ctx, blob.CapturePrefix(string(spec.Snapshot)), "manifest")
	}
	return saved, err
}

func (w *branchWorker) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	if !w.held().snapshots[spec.From.Snapshot] && spec.From.Shared == nil {
		return workerapi.SandboxReport{}, fmt.Errorf("worker %s lacks snapshot %s", w.id, spec.From.Snapshot)
	}
	if err := w.memoryWorker.Start(ctx, spec); err != nil {
		return workerapi.SandboxReport{}, err
	}
	w.keep(func(k *keptState) { k.snapshots[spec.From.Snapshot], k.restores[spec.ID] = true, spec })
	return w.Inspect(ctx, spec.ID)
}

func (w *branchWorker) DeleteSnapshot(_ context.Context, id engine.SnapshotID) error {
	w.keep(func(k *keptState) { delete(k.snapshots, id) })
	return nil
}

func (w *branchWorker) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	shared, err := w.share(ctx, blob.VolumePrefix(id), w.held().volumes[id])
	return *shared, err
}

func (w *branchWorker) DeleteVolume(_ context.Context, id engine.VolumeID) error {
	w.keep(func(k *keptState) { delete(k.volumes, id) })
	return nil
}

func (w *branchWorker) Usage(context.Context) (usage engine.WorkerUsage, _ error) {
	kept := w.held()
	for id := range kept.snapshots {
		usage.Items = append(usage.Items, engine.UsageItem{Kind: engine.UsageSnapshot, ID: string(id)})
	}
	for id := range kept.volumes {
		usage.Items = append(usage.Items, engine.UsageItem{Kind: engine.UsageVolume, ID: string(id)})
	}
	return usage, nil
}
