package api

import (
	"context"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func (s *Server) sleepRoutes() {
	route(s, op("pauseSandbox", http.MethodPost, sandboxPath+":pause", http.StatusAccepted, "Stop a sandbox's CPUs, and keep its memory on its worker"),
		s.change(s.queue(engine.OpPauseSandbox)))
	route(s, op("suspendSandbox", http.MethodPost, sandboxPath+":suspend", http.StatusAccepted, "Save a sandbox with its memory, and end its VM"),
		s.change(s.queue(engine.OpSuspendSandbox)))
	route(s, op("wakeSandbox", http.MethodPost, sandboxPath+":wake", http.StatusAccepted, "Let a paused or suspended sandbox carry on"),
		s.change(s.queue(engine.OpWakeSandbox)))
	route(s, op("updateSandbox", http.MethodPatch, sandboxPath, http.StatusOK, "Change a sandbox's idle settings, deadline or annotations"), s.updateSandbox)
}

func (s *Server) queue(kind engine.OperationKind) queueFunc {
	return func(ctx context.Context, id engine.OperationID, org store.OrgID, sandbox engine.SandboxID) (store.Operation, error) {
		return s.Store.Queue(ctx, store.Request{ID: id, Kind: kind, Org: org, Sandbox: sandbox})
	}
}

type updateSandboxInput struct {
	SandboxParam
	Body engine.UpdateSandbox
}

// updateSandbox takes no idempotency key: repeating it only starts the timers again.
func (s *Server) updateSandbox(c *call, in *updateSandboxInput) (engine.Sandbox, error) {
	id, err := engine.ParseSandboxID(in.SandboxID)
	if err != nil {
		return engine.Sandbox{}, err
	}
	if err := in.Body.Validate(); err != nil {
		return engine.Sandbox{}, err
	}
	updated, err := s.Store.UpdateSandbox(c, c.Org, id, in.Body)
	return updated.Sandbox, err
}
