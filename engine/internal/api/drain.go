package api

import (
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

const nodePath = "/v1/nodes/{node_id}"

func (s *Server) drainRoutes() {
	route(s, op("drainNode", http.MethodPost, nodePath+":drain", http.StatusAccepted, "Move a worker's sandboxes away, and give it no new ones"), s.drainNode)
	route(s, op("resumeNode", http.MethodPost, nodePath+":resume", http.StatusOK, "Let a drained worker take sandboxes again"), s.resumeNode)
	route(s, get("listNodeVolumes", nodePath+"/volumes", "List the volumes whose only current copy is on a worker"), s.listNodeVolumes)
}

// NodeParam names a worker in the path.
type NodeParam struct {
	NodeID string `path:"node_id"`
}

// node returns the worker in the path, and all the others.
func (s *Server) node(c *call, in NodeParam, action string) (store.Worker, []store.Worker, error) {
	if err := c.requireAdmin(action); err != nil {
		return store.Worker{}, nil, err
	}
	workers, err := s.Store.Workers(c)
	if err != nil {
		return store.Worker{}, nil, err
	}
	i := slices.IndexFunc(workers, func(w store.Worker) bool { return string(w.ID) == in.NodeID })
	if i < 0 {
		return store.Worker{}, nil, engine.Errorf(engine.CodeNotFound, "worker %.80q does not exist: see `space node ls`", in.NodeID)
	}
	return workers[i], slices.Concat(workers[:i], workers[i+1:]), nil
}

// drainNode takes no idempotency key: repeating it moves what is still there.
func (s *Server) drainNode(c *call, in *NodeParam) (engine.Drained, error) {
	drained := engine.Drained{Moves: []engine.OperationRef{}}
	worker, others, err := s.node(c, *in, "drain a worker")
	if err != nil {
		return drained, err
	}
	if !slices.ContainsFunc(others, store.Worker.TakesWork) {
		return drained, engine.Errorf(engine.CodeFailedPrecondition,
			"no other worker can take the sandboxes of %s: add one, or let a drained one work again with `space node resume`", worker.ID)
	}
	residents, err := s.closeWorker(c, worker.ID)
	if err != nil {
		return drained, err
	}
	for _, id := range residents {
		move, err := s.Store.QueueMove(c, id)
		if err != nil {
			return drained, err
		}
		if move != nil {
			drained.Moves = append(drained.Moves, engine.OperationRef{OperationID: move.ID, SandboxID: move.Sandbox})
		}
	}
	return drained, nil
}

// closeWorker marks a worker as draining and lists its sandboxes, with those of a create that had just chosen it.
func (s *Server) closeWorker(c *call, worker engine.WorkerID) ([]engine.SandboxID, error) {
	select {
	case s.placing <- struct{}{}:
		defer func() { <-s.placing }()
	case <-c.Done():
		return nil, c.Err()
	}
	if err := s.Store.SetDraining(c, worker, true); err != nil {
		return nil, err
	}
	return s.Store.Residents(c, worker)
}

func (s *Server) resumeNode(c *call, in *NodeParam) (engine.Node, error) {
	worker, _, err := s.node(c, *in, "resume a worker")
	if err != nil {
		return engine.Node{}, err
	}
	worker.Draining = false
	return worker.Node, s.Store.SetDraining(c, worker.ID, false)
}

type listNodeVolumesInput struct {
	NodeParam
	PageParams
}

func (s *Server) listNodeVolumes(c *call, in *listNodeVolumesInput) (engine.Page[engine.Volume], error) {
	worker, _, err := s.node(c, in.NodeParam, "list a worker's volumes")
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	after, err := parseCursor(in.PageParams, engine.ParseVolumeID)
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	volumes, err := s.Store.ResidentVolumes(c, worker.ID, after, in.size()+1)
	return pageOf(in.PageParams, volumes, func(last engine.Volume) string { return string(last.ID) }), err
}
