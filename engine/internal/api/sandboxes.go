package api

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
)

type createSandboxInput struct {
	OperationParams
	Body engine.CreateSandbox
}

type listSandboxesInput struct {
	RefParams
	Labels []string `query:"label,explode" maxItems:"32" doc:"KEY=VALUE, or KEY alone. All must match."`
}

// sandboxInput is the input of a route that changes the sandbox in its path.
type sandboxInput[Body any] struct {
	SandboxParam
	Body Body
}

// operationInput is the input of a route that starts an operation on the sandbox in its path.
type operationInput[Body any] struct {
	SandboxParam
	OperationParams
	Body Body
}

type changeSandboxInput struct {
	SandboxParam
	OperationParams
}

type recoverInput struct {
	DeletedID engine.SandboxID `path:"deleted_id"`
	OperationParams
	Body *engine.Recover
}

type followInput struct {
	SandboxParam
	Follow bool `query:"follow"`
}

func (s *Server) sandboxRoutes() {
	route(s, op("createSandbox", http.MethodPost, "/v1/sandboxes", http.StatusAccepted, "Create a sandbox"),
		func(c *call, in *createSandboxInput) (engine.OperationRef, error) {
			return s.Sandboxes.Create(c, c.Caller, in.Body, in.options(c))
		})
	route(s, get("listSandboxes", "/v1/sandboxes", "List sandboxes, newest first"),
		func(c *call, in *listSandboxesInput) (engine.Page[engine.Sandbox], error) {
			return s.Sandboxes.List(c, c.Caller, in.page(), in.Ref, in.Labels)
		})
	route(s, get("getSandbox", sandboxPath, "Get a sandbox"), ofSandbox(s.Sandboxes.Get))
	route(s, op("updateSandbox", http.MethodPatch, sandboxPath, http.StatusOK, "Change a sandbox's name, size, secrets or timers"),
		func(c *call, in *sandboxInput[engine.UpdateSandbox]) (engine.Sandbox, error) {
			return s.Sandboxes.Update(c, c.Caller, in.SandboxID, in.Body)
		})
	s.changeRoute(engine.OpDeleteSandbox, "deleteSandbox", http.MethodDelete, "", "Delete a sandbox and its disk")
	s.changeRoute(engine.OpRestartSandbox, "restartSandbox", http.MethodPost, ":restart", "Boot a sandbox from its disk")
	s.changeRoute(engine.OpPauseSandbox, "pauseSandbox", http.MethodPost, ":pause",
		"Stop a sandbox's CPUs, and keep its memory on its worker")
	s.changeRoute(engine.OpSuspendSandbox, "suspendSandbox", http.MethodPost, ":suspend", "Save a sandbox with its memory, and end its VM")
	s.changeRoute(engine.OpWakeSandbox, "wakeSandbox", http.MethodPost, ":wake", "Resume a paused or suspended sandbox")
	route(s, op("forkSandbox", http.MethodPost, sandboxPath+":fork", http.StatusAccepted, "Copy a sandbox, with its memory and disk"),
		func(c *call, in *operationInput[*engine.Fork]) (engine.Forked, error) {
			return s.Sandboxes.Fork(c, c.Caller, in.SandboxID, orZero(in.Body), in.options(c))
		})
	stream(s, streamed(get("getConsole", sandboxPath+"/console", "Read the serial console"), "text/plain",
		&huma.Schema{Type: huma.TypeString}, "The guest's raw bytes. Escape them before showing them."),
		func(c *call, in *followInput) error {
			return c.copyAs("text/plain")(s.Sandboxes.Console(c, c.Caller, in.SandboxID, in.Follow))
		})

	const deletedPath = "/v1/deleted-sandboxes"
	route(s, get("listDeletedSandboxes", deletedPath, "List the deleted sandboxes that can be recovered"), paged(s.Sandboxes.ListDeleted))
	route(s, op("recoverSandbox", http.MethodPost, deletedPath+"/{deleted_id}:recover", http.StatusAccepted,
		"Create a sandbox with a deleted one's disk and settings"),
		func(c *call, in *recoverInput) (engine.OperationRef, error) {
			return s.Sandboxes.Recover(c, c.Caller, in.DeletedID, orZero(in.Body), in.options(c))
		})
}

// changeRoute declares a route that starts an operation which has no arguments.
func (s *Server) changeRoute(kind engine.OperationKind, id, method, verb, summary string) {
	route(s, op(id, method, sandboxPath+verb, http.StatusAccepted, summary),
		func(c *call, in *changeSandboxInput) (engine.OperationRef, error) {
			return s.Sandboxes.Change(c, c.Caller, in.SandboxID, kind, in.options(c))
		})
}
