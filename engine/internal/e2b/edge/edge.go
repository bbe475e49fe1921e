// Package edge is what the parts of the E2B listener share: who is calling, the way to the native API, and E2B's forms of ids and errors.
package edge

import (
	"log/slog"
	"net/http"
	"net/netip"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/internal/api"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/slots"
	"example.com/space/engine/internal/store"
)

// Config is what an Edge works with.
type Config struct {
	// API is the management API, which is called within this process.
	API    http.Handler
	Auth   api.Authenticator
	Store  *store.Store
	Router fleet.Router
	Blobs  blob.Store
	Tokens *sessiontoken.Signer
	Log    *slog.Logger
	// NodeAddress is where clients reach the listener's own TLS. It is zero if they do so only on loopback.
	NodeAddress netip.Addr
}

// Edge is the engine as the E2B routes see it.
type Edge struct {
	Config
	// Native reaches the management API, and not the data plane. Its calls need the context of a Call, and act as that caller.
	Native *client.Client
	// Ports counts the connections to each sandbox's ports.
	Ports    *slots.Table[engine.SandboxID]
	calls    *slots.Table[engine.SandboxID]
	grantKey []byte
}

// New returns an Edge.
func New(config Config) (*Edge, error) {
	const nowhere = "http://native.invalid"
	native, err := client.New(client.Config{
		APIURL: nowhere, DataPlaneURL: nowhere, Token: "unused", HTTPClient: &http.Client{Transport: inProcess{config.API}},
	})
	return &Edge{Config: config, Native: native, Ports: slots.ForPorts(), calls: slots.ForCalls(), grantKey: config.Tokens.Derive("e2b grants")}, err
}
