// Package commands serves E2B's process service on the workers' processes.
package commands

import (
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
)

const service = "/process.Process/"

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	keepalive := reply{event{Keepalive: &connectwire.Empty{}}}
	return []edge.Route{
		connectwire.Stream(e, service+"Start", keepalive, starter{e.Store}.start),
		connectwire.Stream(e, service+"Connect", keepalive, connect),
		connectwire.Unary(e, service+"List", list),
		connectwire.Unary(e, service+"SendInput", sendInput),
		connectwire.Unary(e, service+"CloseStdin", closeStdin),
		connectwire.Unary(e, service+"SendSignal", sendSignal),
		connectwire.Unary(e, service+"Update", update),
		connectwire.Collect(e, service+"StreamInput", streamInput),
	}
}
