package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/workerapi"
)

// NewCommand is a pending process, with what the data plane needs to start it within the same request.
type NewCommand struct {
	engine.Command
	Grant sessiontoken.Grant
	// Route is the zero value if the response is a replay, or if the sandbox woke or moved during the call.
	Route fleet.Route
}

// Create creates a process, which starts when its stream is opened. It wakes the sandbox if necessary.
func (s *Processes) Create(
	ctx context.Context, caller Caller, id engine.SandboxID, request engine.CreateCommand, key Key,
) (created NewCommand, err error) {
	sandbox, err := s.admit(ctx, caller, id)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return created, err
	}
	created.Command, err = once(ctx, s.shared, caller, key, request, func(seed seed) (engine.Command, error) {
		if created.Route, err = s.running(ctx, sandbox); err != nil {
			return engine.Command{}, err
		}
		request.Cwd = sandbox.Annotations.Resolve(request.Cwd)
		ref := workerapi.ProcessRef{Sandbox: sandbox.ID, Process: engine.ProcessID(engine.ProcessIDPrefix + seed)}
		attempts := 0
		process, err := withGuest(ctx, created.Route.Worker.(waker), func(worker workerapi.Worker) (engine.Process, error) {
			if attempts++; attempts > 1 {
				created.Route = fleet.Route{}
			}
			return worker.CreateProcess(ctx, ref, request)
		})
		return s.session(sandbox.ID, process, true), err
	})
	created.Grant = newGrant(created.SessionID, created.SandboxID, true)
	return created, err
}

// running returns the route to a sandbox once it runs.
func (s *Processes) running(ctx context.Context, sandbox admitted) (fleet.Route, error) {
	if sandbox.missing != nil {
		return fleet.Route{}, sandbox.missing
	}
	return s.router.wakeFrom(ctx, sandbox.Sandbox)
}

// Attach opens another session on a process.
func (s *Processes) Attach(ctx context.Context, caller Caller, ref workerapi.ProcessRef, owner bool, key Key) (engine.Command, error) {
	return useProcess(ctx, s, caller, ref, key, owner, func(worker workerapi.Worker, ref workerapi.ProcessRef) (engine.Command, error) {
		process, err := worker.Process(ctx, ref)
		return s.session(ref.Sandbox, process, owner), err
	})
}

func newGrant(session engine.SessionID, sandbox engine.SandboxID, owner bool) sessiontoken.Grant {
	expires := time.Now().Add(engine.AttachWindow).Truncate(time.Second).UTC()
	return sessiontoken.Grant{Session: session, Sandbox: sandbox, Owner: owner, ExpiresAt: expires}
}

func sessionURL(session engine.SessionID, leaf string) string {
	return "/v1/sessions/" + string(session) + "/" + leaf
}

func (s *Processes) session(sandbox engine.SandboxID, process engine.Process, owner bool) engine.Command {
	grant := newGrant(engine.SessionID(process.ID), sandbox, owner)
	command := engine.Command{
		SessionID: grant.Session, ProcessID: process.ID, SandboxID: sandbox, State: process.State,
		CreatedAt: process.CreatedAt.UTC(), UpdatedAt: time.Now().UTC(),
		Attach: engine.Attach{
			URL: sessionURL(grant.Session, "attach"), EventsURL: sessionURL(grant.Session, "events"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt, TokenTransport: "bearer",
		},
	}
	if process.State == engine.ProcessPending {
		command.ExpiresAt = new(command.CreatedAt.Add(engine.AttachWindow))
	}
	return command
}

// OpenFiles opens a session on a sandbox's files. It wakes the sandbox if necessary.
func (s *Processes) OpenFiles(ctx context.Context, caller Caller, id engine.SandboxID, key Key) (engine.FileSession, error) {
	sandbox, err := s.admit(ctx, caller, id)
	if err != nil {
		return engine.FileSession{}, err
	}
	return once(ctx, s.shared, caller, key, struct{}{}, func(seed seed) (engine.FileSession, error) {
		if _, err := s.running(ctx, sandbox); err != nil {
			return engine.FileSession{}, err
		}
		grant := newGrant(engine.SessionID(engine.FileSessionIDPrefix+seed), sandbox.ID, false)
		return engine.FileSession{
			SessionID: grant.Session, SandboxID: sandbox.ID, URL: sessionURL(grant.Session, "files"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt, Workdir: sandbox.Annotations.Resolve(""),
		}, nil
	})
}

// OpenPort opens a session on a sandbox's TCP port. It wakes the sandbox if necessary.
func (s *Processes) OpenPort(
	ctx context.Context, caller Caller, id engine.SandboxID, request engine.CreatePortSession, key Key,
) (engine.PortSession, error) {
	sandbox, err := s.admit(ctx, caller, id)
	if err != nil {
		return engine.PortSession{}, err
	}
	return once(ctx, s.shared, caller, key, request, func(seed seed) (engine.PortSession, error) {
		if _, err := s.running(ctx, sandbox); err != nil {
			return engine.PortSession{}, err
		}
		// The token signs the session's id, and so the port in it.
		grant := newGrant(engine.SessionID(fmt.Sprintf("%s%d_%s", engine.PortSessionIDPrefix, request.Port, seed)), sandbox.ID, false)
		return engine.PortSession{
			SessionID: grant.Session, SandboxID: sandbox.ID, Port: request.Port,
			URL: sessionURL(grant.Session, "http/"), TunnelURL: sessionURL(grant.Session, "tunnel"),
			Token: s.Tokens.Sign(grant), ExpiresAt: grant.ExpiresAt,
		}, nil
	})
}
