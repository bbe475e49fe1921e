package service

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// A sandbox that has a user-scoped secret is closed to all other users. So a method that runs code in a sandbox, sends it
// data or changes it starts with admit, and one that copies it starts with admitCopy. Reads need neither, and nor do a
// delete, a pause and a suspend, which only free what the organization shares.

// sandbox returns a sandbox of the caller's organization.
func (s *shared) sandbox(ctx context.Context, caller Caller, id engine.SandboxID) (store.Sandbox, error) {
	id, err := engine.ParseSandboxID(string(id))
	if err != nil {
		return store.Sandbox{}, err
	}
	sandbox, err := s.Store.Sandbox(ctx, caller.Org, id)
	if engine.CodeOf(err) != engine.CodeNotFound {
		return sandbox, err
	}
	// A create that fails deletes its sandbox, perhaps before its caller's next request.
	if gone, lookup := s.Store.AnySandbox(ctx, id); lookup == nil && gone.Org == caller.Org && gone.Message != "" {
		err = gone.NotCreated()
	}
	sandbox.ID = id
	return sandbox, err
}

// admitted is a sandbox that the caller may use, as the admission check read it.
type admitted struct {
	store.Sandbox
	// missing is set if the sandbox does not exist, and then only ID is valid. That does not end a request at once,
	// since its idempotency key may have an earlier response to replay.
	missing error
}

func (s *shared) admit(ctx context.Context, caller Caller, id engine.SandboxID) (admitted, error) {
	return s.admitBy(ctx, caller, id, s.Store.AdmitUser)
}

func (s *shared) admitCopy(ctx context.Context, caller Caller, id engine.SandboxID) (admitted, error) {
	return s.admitBy(ctx, caller, id, s.Store.AdmitCopy)
}

type admissionCheck func(context.Context, store.Sandbox, engine.UserName) error

func (s *shared) admitBy(ctx context.Context, caller Caller, id engine.SandboxID, check admissionCheck) (admitted, error) {
	sandbox, err := s.sandbox(ctx, caller, id)
	switch {
	case engine.CodeOf(err) == engine.CodeNotFound:
		return admitted{sandbox, err}, nil
	case err != nil:
		return admitted{}, err
	}
	return admitted{Sandbox: sandbox}, check(ctx, sandbox, caller.Owner.User)
}
