package daemon

import (
	"net/netip"

	"example.com/space/engine/internal/api"
	"example.com/space/engine/internal/e2b"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/fleet"
)

// newE2B returns the handler of an E2B listener that is reached on loopback.
func newE2B(management *api.Server) (*e2b.Server, error) { return newE2BAt(management, netip.Addr{}) }

// newE2BAt returns the E2B listener's handler, which stands on the management API and shares its parts.
func newE2BAt(management *api.Server, node netip.Addr) (*e2b.Server, error) {
	return e2b.New(edge.Config{
		API: management, Auth: management.Auth, Store: management.Store, Blobs: management.Blobs, Tokens: management.Tokens, Log: management.Log,
		Router: fleet.Router{Store: management.Store, Workers: management.Workers}, NodeAddress: node,
	}, management.Metrics)
}
