package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// sandboxInput is the input of any route that has a sandbox in its path.
type sandboxInput interface{ sandboxParam() SandboxParam }

func (p SandboxParam) sandboxParam() SandboxParam { return p }

type admitFunc func(*store.Store, context.Context, store.Sandbox, engine.UserName) error

// admissionFor returns the check that keeps other users out of a sandbox with a user-scoped secret, or nil if the route
// needs none. Every route that is not a read needs one, unless it is listed here.
func admissionFor(operation huma.Operation) admitFunc {
	if operation.Method == http.MethodGet {
		return nil
	}
	switch operation.OperationID {
	case "deleteSandbox", "pauseSandbox", "suspendSandbox": // These only free what the organization shares.
		return nil
	case "createSnapshot", "forkSandbox":
		return (*store.Store).AdmitCopy
	default:
		return (*store.Store).AdmitUser
	}
}

// checkAdmission leaves a sandbox that does not exist to the handler, which may have an earlier response to replay.
func (s *Server) checkAdmission(c *call, in SandboxParam, admit admitFunc) error {
	sandbox, err := s.sandbox(c, in)
	if code := engine.CodeOf(err); code == engine.CodeNotFound || code == engine.CodeInvalidRequest {
		return nil
	} else if err != nil {
		return err
	}
	c.admitted = &sandbox
	return admit(s.Store, c, sandbox, c.Owner.User)
}

// admitToScope is the check for a secret of a sandbox's own scope, which changes its environment and network.
func (s *Server) admitToScope(c *call, scope engine.SecretScope) error {
	id, isSandbox := scope.Sandbox()
	if !isSandbox {
		return nil
	}
	return s.checkAdmission(c, SandboxParam{SandboxID: string(id)}, (*store.Store).AdmitUser)
}

// buildToChange is build for an upload or a start, either of which decides what runs with the build's secrets.
func (s *Server) buildToChange(c *call, in BuildParam) (engine.Build, error) {
	id, err := engine.ParseBuildID(in.BuildID)
	if err != nil {
		return engine.Build{}, err
	}
	build, err := s.Store.Build(c, c.Org, id)
	if err == nil && len(build.Secrets) > 0 && build.CreatedBy != c.Owner.User {
		return engine.Build{}, engine.Errorf(engine.CodeForbidden,
			"build %s uses secrets, so only user %s can upload to it or start it: create your own build", id, build.CreatedBy)
	}
	return build.Build, err
}
