package remote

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
	deleteVolumeMethod   method[engine.VolumeID, nothing]                       = "/v1/delete-volume"
	usageMethod          method[nothing, engine.WorkerUsage]                    = "/v1/usage"
	statsMethod          method[[]engine.SandboxID, []engine.SandboxStats]      = "/v1/stats"
)

func serveKeeper(mux *http.ServeMux, worker workerapi.Worker) {
	k := worker.Keeper()
	serveAction(mux, pauseMethod, k.Pause)
	suspendMethod.serve(mux, k.Suspend)
	wakeMethod.serve(mux, k.Wake)
	snapshotMethod.serve(mux, k.Snapshot)
	restoreMethod.serve(mux, k.Restore)
	softDeleteMethod.serve(mux, k.SoftDelete)
	eraseDeletedMethod.serve(mux, k.EraseDeleted)
	serveAction(mux, evictMethod, k.Evict)
	serveAction(mux, deleteSnapshotMethod, k.DeleteSnapshot)
	shareVolumeMethod.serve(mux, k.ShareVolume)
	serveAction(mux, deleteVolumeMethod, k.DeleteVolume)
	statsMethod.serve(mux, k.Stats)
	usageMethod.serve(mux, func(ctx context.Context, _ nothing) (engine.WorkerUsage, error) { return k.Usage(ctx) })
}

// Keeper implements workerapi.Worker.
func (w Worker) Keeper() workerapi.Keeper { return keeper(w) }

// keeper implements workerapi.Keeper for a worker in another process.
type keeper struct{ peer peer }

func (k keeper) Pause(ctx context.Context, step workerapi.Step) error {
	return pauseMethod.do(ctx, k.peer, step)
}

func (k keeper) Suspend(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	return suspendMethod.call(ctx, k.peer, step)
}

func (k keeper) Wake(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	return wakeMethod.call(ctx, k.peer, spec)
}

func (k keeper) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (workerapi.Saved, error) {
	return snapshotMethod.call(ctx, k.peer, spec)
}

func (k keeper) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	return restoreMethod.call(ctx, k.peer, spec)
}

func (k keeper) SoftDelete(ctx context.Context, id engine.SandboxID) (bool, error) {
	return softDeleteMethod.call(ctx, k.peer, id)
}

func (k keeper) EraseDeleted(ctx context.Context, ids []engine.SandboxID) (int64, error) {
	return eraseDeletedMethod.call(ctx, k.peer, ids)
}

func (k keeper) Evict(ctx context.Context, step workerapi.Step) error {
	return evictMethod.do(ctx, k.peer, step)
}

func (k keeper) DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return deleteSnapshotMethod.do(ctx, k.peer, id)
}

func (k keeper) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	return shareVolumeMethod.call(ctx, k.peer, id)
}

func (k keeper) DeleteVolume(ctx context.Context, id engine.VolumeID) error {
	return deleteVolumeMethod.do(ctx, k.peer, id)
}

func (k keeper) Usage(ctx context.Context) (engine.WorkerUsage, error) {
	return usageMethod.call(ctx, k.peer, nothing{})
}

func (k keeper) Stats(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxStats, error) {
	return statsMethod.call(ctx, k.peer, ids)
}
