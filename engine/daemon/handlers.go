package daemon

import (
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/space/engine/internal/api"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/e2b"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/service"
)

// handlers are what the listeners of an engine serve.
type handlers struct {
	management *api.Server
	e2b        *e2b.Server
}

// newHandlers builds the management API and the E2B listener on one service layer. The node's address is where clients
// reach the E2B listener's own TLS, and is zero if they do so only on loopback.
func newHandlers(config service.Config, streams *dataplane.Server, node netip.Addr) (handlers, error) {
	layer, observer := service.New(config), metrics.New(prometheus.NewRegistry(), config.Store, config.Workers)
	management := api.New(api.Config{
		Service: layer, Metrics: observer, Log: config.Log,
		DataPlane: api.DataPlane{ServeCommand: streams.ServeCommand, Describe: dataplane.Describe},
	})
	compatible, err := e2b.New(edge.Config{
		Service: layer, Stash: config.Store, Blobs: config.Blobs, Tokens: config.Tokens, Log: config.Log, NodeAddress: node,
	}, observer)
	return handlers{management, compatible}, err
}
