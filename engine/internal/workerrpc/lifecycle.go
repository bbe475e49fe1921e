package workerrpc

import (
	"context"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	pauseMethod          method[workerapi.Step, nothing]                        = "/v1/pause"
	suspendMethod        method[workerapi.Step, workerapi.Saved]                = "/v1/suspend"
	wakeMethod           method[workerapi.SandboxSpec, workerapi.SandboxReport] = "/v1/wake"
	snapshotMethod       method[workerapi.SnapshotSpec, workerapi.Saved]        = "/v1/snapshot"
	restoreMethod        method[workerapi.SandboxSpec, workerapi.SandboxReport] = "/v1/restore"
	softDeleteMethod     method[engine.SandboxID, bool]                         = "/v1/soft-delete"
	eraseDeletedMethod   method[[]engine.SandboxID, int64]                      = "/v1/erase-deleted"
	evictMethod          method[workerapi.Step, nothing]                        = "/v1/evict"
	deleteSnapshotMethod method[engine.SnapshotID, nothing]                     = "/v1/delete-snapshot"
	shareVolumeMethod    method[engine.VolumeID, workerapi.Shared]              = "/v1/share-volume"
	exportStorageMethod  method[workerapi.ExportSpec, workerapi.Shared]         = "/v1/export-storage"
	deleteVolumeMethod   method[engine.VolumeID, nothing]                       = "/v1/delete-volume"
	usageMethod          method[nothing, engine.WorkerUsage]                    = "/v1/usage"
	statsMethod          method[[]engine.SandboxID, []engine.SandboxStats]      = "/v1/stats"
)

func serveLifecycle(mux *http.ServeMux, worker workerapi.Worker) {
	serveAction(mux, pauseMethod, worker.Pause)
	suspendMethod.serve(mux, worker.Suspend)
	wakeMethod.serve(mux, worker.Wake)
	snapshotMethod.serve(mux, worker.Snapshot)
	restoreMethod.serve(mux, worker.Restore)
	softDeleteMethod.serve(mux, worker.SoftDelete)
	eraseDeletedMethod.serve(mux, worker.EraseDeleted)
	serveAction(mux, evictMethod, worker.Evict)
	serveAction(mux, deleteSnapshotMethod, worker.DeleteSnapshot)
	shareVolumeMethod.serve(mux, worker.ShareVolume)
	exportStorageMethod.serve(mux, worker.Export)
	serveAction(mux, deleteVolumeMethod, worker.DeleteVolume)
	statsMethod.serve(mux, worker.Stats)
	usageMethod.serve(mux, func(ctx context.Context, _ nothing) (engine.WorkerUsage, error) { return worker.Usage(ctx) })
}

func (w Worker) Pause(ctx context.Context, step workerapi.Step) error {
	return pauseMethod.do(ctx, w.peer, step)
}

func (w Worker) Suspend(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	return suspendMethod.call(ctx, w.peer, step)
}

func (w Worker) Wake(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	return wakeMethod.call(ctx, w.peer, spec)
}

func (w Worker) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (workerapi.Saved, error) {
	return snapshotMethod.call(ctx, w.peer, spec)
}

func (w Worker) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	return restoreMethod.call(ctx, w.peer, spec)
}

func (w Worker) SoftDelete(ctx context.Context, id engine.SandboxID) (bool, error) {
	return softDeleteMethod.call(ctx, w.peer, id)
}

func (w Worker) EraseDeleted(ctx context.Context, ids []engine.SandboxID) (int64, error) {
	return eraseDeletedMethod.call(ctx, w.peer, ids)
}

func (w Worker) Evict(ctx context.Context, step workerapi.Step) error {
	return evictMethod.do(ctx, w.peer, step)
}

func (w Worker) DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return deleteSnapshotMethod.do(ctx, w.peer, id)
}

func (w Worker) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	return shareVolumeMethod.call(ctx, w.peer, id)
}

func (w Worker) Export(ctx context.Context, spec workerapi.ExportSpec) (workerapi.Shared, error) {
	return exportStorageMethod.call(ctx, w.peer, spec)
}

func (w Worker) DeleteVolume(ctx context.Context, id engine.VolumeID) error {
	return deleteVolumeMethod.do(ctx, w.peer, id)
}

func (w Worker) Usage(ctx context.Context) (engine.WorkerUsage, error) {
	return usageMethod.call(ctx, w.peer, nothing{})
}

func (w Worker) Stats(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxStats, error) {
	return statsMethod.call(ctx, w.peer, ids)
}
