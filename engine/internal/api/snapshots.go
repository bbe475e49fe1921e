package api

import (
	"cmp"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func (s *Server) snapshotRoutes() {
	const path = "/v1/snapshots/{snapshot_id}"
	route(s, op("createSnapshot", http.MethodPost, sandboxPath+"/snapshots", http.StatusAccepted, "Save a sandbox's memory and disk"), s.createSnapshot)
	route(s, op("rollbackSandbox", http.MethodPost, sandboxPath+":rollback", http.StatusAccepted, "Put a sandbox back to one of its snapshots"), s.rollback)
	route(s, op("forkSandbox", http.MethodPost, sandboxPath+":fork", http.StatusAccepted, "Copy a sandbox, with its memory and disk"), s.fork)
	route(s, get("listSnapshots", "/v1/snapshots", "List snapshots, newest first"), s.listSnapshots)
	route(s, get("getSnapshot", path, "Get a snapshot"), s.getSnapshot)
	route(s, op("deleteSnapshot", http.MethodDelete, path, http.StatusOK, "Delete a snapshot"), s.deleteSnapshot)
	route(s, op("publishSnapshot", http.MethodPost, path+":publish", http.StatusCreated, "Make a template of a snapshot"), s.publishSnapshot)
}

type createSnapshotInput struct {
	SandboxParam
	OperationParams
	Body *engine.CreateSnapshot
}

// snapshotOf names the snapshot that an operation makes, so that a repeated request finds the same.
func snapshotOf(id engine.OperationID) engine.SnapshotID {
	return engine.SnapshotID(engine.SnapshotIDPrefix + id[len(engine.OperationIDPrefix):])
}

func (s *Server) createSnapshot(c *call, in *createSnapshotInput) (engine.SnapshotRef, error) {
	request := *cmp.Or(in.Body, &engine.CreateSnapshot{})
	sandbox, err := engine.ParseSandboxID(in.SandboxID)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.SnapshotRef{}, err
	}
	ref, err := operate(s, c, in.OperationParams, request, func(id engine.OperationID) (store.Operation, error) {
		if err := s.Store.CheckName(c, c.Org, store.SnapshotKind, request.Name); err != nil {
			return store.Operation{}, err
		}
		return s.Store.QueueSnapshot(c, store.NewSnapshot{ID: snapshotOf(id), Operation: id, Org: c.Org, Sandbox: sandbox, Name: request.Name})
	})
	if err != nil {
		return engine.SnapshotRef{}, err
	}
	return engine.SnapshotRef{OperationRef: ref, SnapshotID: snapshotOf(ref.OperationID)}, nil
}

type rollbackInput struct {
	SandboxParam
	OperationParams
	Body engine.Rollback
}

func (s *Server) rollback(c *call, in *rollbackInput) (engine.OperationRef, error) {
	sandbox, err := engine.ParseSandboxID(in.SandboxID)
	if err != nil {
		return engine.OperationRef{}, err
	}
	return operate(s, c, in.OperationParams, in.Body, func(id engine.OperationID) (store.Operation, error) {
		snapshot, err := s.Store.Snapshot(c, c.Org, in.Body.Snapshot)
		if err != nil {
			return store.Operation{}, err
		}
		return s.Store.QueueRollback(c, id, c.Org, sandbox, snapshot)
	})
}

type listSnapshotsInput struct {
	PageParams
	Ref     string `query:"ref" doc:"A name, an id, a short id, or the prefix and at least 8 digits of an id."`
	Sandbox string `query:"sandbox_id" doc:"Selects those of one sandbox, which may have been deleted."`
}

func (s *Server) listSnapshots(c *call, in *listSnapshotsInput) (page engine.Page[engine.Snapshot], err error) {
	query := store.SnapshotQuery{Ref: in.Ref, Limit: in.size() + 1}
	query.Before, err = parseCursor(in.PageParams, engine.ParseSnapshotID)
	if err == nil && in.Sandbox != "" {
		query.Sandbox, err = engine.ParseSandboxID(in.Sandbox)
	}
	if err != nil {
		return page, err
	}
	found, err := s.Store.Snapshots(c, c.Org, query)
	snapshots := make([]engine.Snapshot, len(found))
	for i := range found {
		snapshots[i] = found[i].Snapshot
	}
	return pageOf(in.PageParams, snapshots, func(last engine.Snapshot) string { return string(last.ID) }), err
}

// SnapshotParam names a snapshot in the path.
type SnapshotParam struct {
	SnapshotID string `path:"snapshot_id"`
}

func (s *Server) snapshot(c *call, in SnapshotParam) (store.Snapshot, error) {
	id, err := engine.ParseSnapshotID(in.SnapshotID)
	if err != nil {
		return store.Snapshot{}, err
	}
	return s.Store.Snapshot(c, c.Org, string(id))
}

func (s *Server) getSnapshot(c *call, in *SnapshotParam) (engine.Snapshot, error) {
	snapshot, err := s.snapshot(c, *in)
	return snapshot.Snapshot, err
}

type deleteSnapshotInput struct {
	SnapshotParam
	KeyParam
}

func (s *Server) deleteSnapshot(c *call, in *deleteSnapshotInput) (acknowledgement, error) {
	id, err := engine.ParseSnapshotID(in.SnapshotID)
	if err != nil {
		return acknowledgement{}, err
	}
	return once(s, c, in.KeyParam, struct{}{}, func(seed) (acknowledgement, error) {
		return acknowledgement{OK: true}, s.Store.DeleteSnapshot(c, c.Org, id)
	})
}

type publishSnapshotInput struct {
	SnapshotParam
	KeyParam
	Body engine.PublishSnapshot
}

func (s *Server) publishSnapshot(c *call, in *publishSnapshotInput) (engine.Template, error) {
	ref, err := c.tagToMove(in.Body.Template)
	if err != nil {
		return engine.Template{}, err
	}
	return once(s, c, in.KeyParam, in.Body, func(seed) (engine.Template, error) {
		snapshot, err := s.snapshot(c, in.SnapshotParam)
		if err != nil {
			return engine.Template{}, err
		}
		return s.Store.PublishSnapshot(c, c.Org, ref, snapshot)
	})
}
