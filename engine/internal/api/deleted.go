package api

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
)

func (s *Server) deletedRoutes() {
	const path = "/v1/deleted-sandboxes"
	route(s, get("listDeletedSandboxes", path, "List the deleted sandboxes that can be recovered"), s.listDeleted)
	route(s, op("recoverSandbox", http.MethodPost, path+"/{deleted_id}:recover", http.StatusAccepted,
		"Create a sandbox with a deleted one's disk and settings"), s.recoverSandbox)
}

func (s *Server) listDeleted(c *call, in *PageParams) (engine.Page[engine.DeletedSandbox], error) {
	before, err := parseCursor(*in, engine.ParseSandboxID)
	if err != nil {
		return engine.Page[engine.DeletedSandbox]{}, err
	}
	found, err := s.Store.DeletedSandboxes(c, c.Org, before, in.size()+1)
	deleted := make([]engine.DeletedSandbox, len(found))
	for i := range found {
		deleted[i] = found[i].DeletedSandbox
	}
	return pageOf(*in, deleted, func(last engine.DeletedSandbox) string { return string(last.ID) }), err
}

type recoverInput struct {
	DeletedID string `path:"deleted_id"`
	OperationParams
	Body *engine.Recover
}

func (s *Server) recoverSandbox(c *call, in *recoverInput) (engine.OperationRef, error) {
	request := *cmp.Or(in.Body, &engine.Recover{})
	deletedID, err := engine.ParseSandboxID(in.DeletedID)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.OperationRef{}, err
	}
	return operate(s, c, in.OperationParams, request, func(id engine.OperationID) (store.Operation, error) {
		deleted, err := s.Store.DeletedSandbox(c, c.Org, deletedID)
		if err != nil {
			return store.Operation{}, err
		}
		if err := s.Store.CheckName(c, c.Org, store.SandboxKind, request.Name); err != nil {
			return store.Operation{}, err
		}
		ref, refErr := engine.ParseTemplateRef(deleted.Template)
		worker, err := s.placeRecovery(c, deleted)
		if err := cmp.Or(refErr, err); err != nil {
			return store.Operation{}, err
		}
		return s.Store.CreateSandbox(c, id, store.NewSandbox{
			ID: engine.NewSandboxID(), Org: c.Org, CreatedBy: c.Owner.User, Name: cmp.Or(request.Name, *cmp.Or(deleted.Name, new(""))),
			Template: ref, Resources: deleted.Resources, Metadata: deleted.Metadata, Annotations: deleted.Annotations,
			Settings: deleted.Settings, IdleTimeout: &deleted.IdleTimeout, IdleAction: deleted.IdleAction,
			Worker: worker.ID, VMM: worker.VMM, Origin: store.Origin{Release: deleted.Release}, Recovers: deleted.ID,
		})
	})
}

// placeRecovery chooses the worker that has the disk, unless that takes no work and the shared store has it too.
func (s *Server) placeRecovery(c *call, deleted store.DeletedSandbox) (store.Worker, error) {
	workers, err := s.candidates(c)
	if err != nil {
		return store.Worker{}, err
	}
	own := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == deleted.Worker && w.Ready })
	switch {
	case own >= 0 && (workers[own].TakesWork() || deleted.Shared == nil):
		return workers[own], nil
	case deleted.Shared == nil:
		return store.Worker{}, engine.Errorf(engine.CodeServiceUnavailable,
			"the disk of sandbox %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready",
			deleted.ID, deleted.Worker)
	}
	choice, err := fleet.Place(workers, deleted.Settings.Template, deleted.Resources)
	return choice.Worker, err
}
