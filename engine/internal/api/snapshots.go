package api

import (
	"net/http"

	"example.com/space/engine"
)

// SnapshotParam names a snapshot in the path.
type SnapshotParam struct {
	SnapshotID engine.SnapshotID `path:"snapshot_id"`
}

type listSnapshotsInput struct {
	RefParams
	Sandbox     engine.SandboxID `query:"sandbox_id" doc:"Selects those of one sandbox, which may have been deleted."`
	Checkpoints bool             `query:"checkpoints" doc:"Lists checkpoints in place of the other snapshots."`
}

type deleteSnapshotInput struct {
	SnapshotParam
	KeyParam
}

type publishSnapshotInput struct {
	SnapshotParam
	KeyParam
	Body engine.PublishSnapshot
}

func (s *Server) snapshotRoutes() {
	const path = "/v1/snapshots/{snapshot_id}"
	route(s, op("createSnapshot", http.MethodPost, sandboxPath+"/snapshots", http.StatusAccepted, "Save a sandbox's memory and disk"),
		func(c *call, in *operationInput[*engine.CreateSnapshot]) (engine.SnapshotRef, error) {
			return s.Snapshots.Create(c, c.Caller, in.SandboxID, orZero(in.Body), in.options(c))
		})
	route(s, op("rollbackSandbox", http.MethodPost, sandboxPath+":rollback", http.StatusAccepted,
		"Put a sandbox back to one of its snapshots"),
		func(c *call, in *operationInput[engine.Rollback]) (engine.OperationRef, error) {
			return s.Snapshots.Rollback(c, c.Caller, in.SandboxID, in.Body, in.options(c))
		})
	route(s, get("listSnapshots", "/v1/snapshots", "List snapshots, newest first"),
		func(c *call, in *listSnapshotsInput) (engine.Page[engine.Snapshot], error) {
			return s.Snapshots.List(c, c.Caller, in.page(), in.Ref, in.Sandbox, in.Checkpoints)
		})
	route(s, get("getSnapshot", path, "Get a snapshot"), func(c *call, in *SnapshotParam) (engine.Snapshot, error) {
		return s.Snapshots.Get(c, c.Caller, in.SnapshotID)
	})
	route(s, op("deleteSnapshot", http.MethodDelete, path, http.StatusOK, "Delete a snapshot"),
		func(c *call, in *deleteSnapshotInput) (acknowledgement, error) {
			return s.Snapshots.Delete(c, c.Caller, in.SnapshotID, in.key(c))
		})
	route(s, op("publishSnapshot", http.MethodPost, path+":publish", http.StatusCreated, "Make a template of a snapshot"),
		func(c *call, in *publishSnapshotInput) (engine.Template, error) {
			return s.Snapshots.Publish(c, c.Caller, in.SnapshotID, in.Body, in.key(c))
		})
}
