// Package edge is what the parts of the E2B listener share: who is calling, the service layer, and E2B's forms of ids and errors.
package edge

import (
	"context"
	"log/slog"
	"net/netip"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/slots"
	"example.com/space/engine/internal/store"
)

// Config is what an Edge works with.
type Config struct {
	*service.Service
	// Stash keeps the records of E2B's builds and uploads, which the rest of the engine does not know.
	Stash  Stash
	Blobs  blob.Store
	Tokens *sessiontoken.Signer
	Log    *slog.Logger
	// NodeAddress is where clients reach the listener's own TLS. It is zero if they do so only on loopback.
	NodeAddress netip.Addr
}

// Edge is the engine as the E2B routes see it.
type Edge struct {
	Config
	// Ports counts the connections to each sandbox's ports.
	Ports    *slots.Table[engine.SandboxID]
	calls    *slots.Table[engine.SandboxID]
	grantKey []byte
}

// New returns an Edge.
func New(config Config) *Edge {
	return &Edge{Config: config, Ports: slots.ForPorts(), calls: slots.ForCalls(), grantKey: config.Tokens.Derive("e2b grants")}
}

// Stash is the only part of the store that the listener uses directly.
type Stash interface {
	Stash(ctx context.Context, org store.OrgID, kind store.StashKind, name, value string) error
	StashBlobs(ctx context.Context, org store.OrgID, kind store.StashKind, name string, put func(blob.Prefix) (string, int64, error)) error
	Stashed(ctx context.Context, org store.OrgID, kind store.StashKind, name string) (store.Stashed, error)
	AllStashed(ctx context.Context, org store.OrgID, kind store.StashKind) ([]store.Stashed, error)
	Restash(ctx context.Context, org store.OrgID, kind store.StashKind, item store.Stashed, value string) (done bool, err error)
}

// Perform starts a delete, a restart, a suspend or a wake, and waits for its end.
func (e *Edge) Perform(ctx context.Context, caller service.Caller, kind engine.OperationKind, id engine.SandboxID) error {
	ref, err := e.Sandboxes.Change(ctx, caller, id, kind, service.Options{})
	if err != nil {
		return err
	}
	return e.Operations.Wait(ctx, caller, ref)
}
