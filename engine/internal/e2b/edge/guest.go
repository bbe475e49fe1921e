package edge

import (
	"context"
	"io"
	"net/http"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// EnvdVersion is the release of E2B's agent whose features the listener has. The SDKs choose their requests by it.
const EnvdVersion = "0.6.4"

// The headers by which the SDKs name a sandbox and their right to it.
const (
	SandboxHeader     = "E2b-Sandbox-Id"
	PortHeader        = "E2b-Sandbox-Port"
	AccessTokenHeader = "X-Access-Token"
)

// Guest is a sandbox that runs.
type Guest struct {
	Sandbox store.Sandbox
	Worker  workerapi.Worker
	Agent   *guestapi.Client
}

// TargetOf reads a path as E2B does, in which a leading ~ is the user's home.
func TargetOf(path, user string) guestapi.FileTarget {
	return guestapi.FileTarget{Path: path, User: user, FromHome: path == "~" || strings.HasPrefix(path, "~/")}
}

// Admit opens the sandbox of a request's access token.
func (e *Edge) Admit(r *http.Request) (*Guest, error) {
	access, err := e.Entitled(r)
	if err != nil {
		return nil, err
	}
	return e.Enter(r.Context(), access)
}

// Access is a sandbox that a token opens, and the user to whom the token was given.
type Access struct {
	Sandbox ShortID
	User    engine.UserName
}

// Entitled is the first half of Admit: it returns the sandbox that the request has a right to, and wakes nothing.
func (e *Edge) Entitled(r *http.Request) (Access, error) {
	subject, caller, err := e.Redeem(r.Context(), ForEnvd, r.Header.Get(AccessTokenHeader))
	if err != nil {
		return Access{}, err
	}
	if named := r.Header.Get(SandboxHeader); named != "" && ShortID(named) != subject {
		return Access{}, engine.Errorf(engine.CodeUnauthorized, "the access token is another sandbox's")
	}
	return Access{Sandbox: subject, User: caller.Owner.User}, nil
}

// Enter is the second half of Admit. The call counts against the sandbox until ctx ends.
func (e *Edge) Enter(ctx context.Context, access Access) (*Guest, error) {
	sandbox, err := e.Find(ctx, access.Sandbox)
	if err == nil {
		err = e.Guests.Admit(ctx, sandbox, access.User)
	}
	if err != nil {
		return nil, err
	}
	if err := e.calls.Hold(ctx, sandbox.ID); err != nil {
		return nil, err
	}
	return e.Open(ctx, sandbox)
}

// Find returns a sandbox of any organization, or Gone.
func (e *Edge) Find(ctx context.Context, id ShortID) (store.Sandbox, error) {
	native, err := SandboxID(string(id))
	if err != nil {
		return store.Sandbox{}, Gone(id)
	}
	return e.Guests.Find(ctx, native)
}

// Open checks no right. A sandbox that sleeps is Gone, unless it asked to be resumed by traffic.
// The Guest's calls wake nothing: they fail with Gone if it has gone to sleep since.
func (e *Edge) Open(ctx context.Context, sandbox store.Sandbox) (*Guest, error) {
	sandbox, worker, err := e.Guests.Open(ctx, sandbox, deadlineAfterResume)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context) (io.ReadWriteCloser, error) { return worker.DialGuest(ctx, sandbox.ID) }
	return &Guest{Sandbox: sandbox, Worker: worker, Agent: guestapi.NewClient(dial)}, nil
}

// deadlineAfterResume is a service.ResumeRule.
func deadlineAfterResume(sandbox engine.Sandbox) *engine.SetDeadline {
	settings := SettingsOf(sandbox)
	if !settings.AutoResume {
		return nil
	}
	deadline := &engine.SetDeadline{After: settings.Timeout, Action: engine.IdleDelete, ExtendOnly: true}
	if settings.AutoPause {
		deadline.Action = engine.IdleSuspend
	}
	return deadline
}
