// Package commands serves E2B's process service on the workers' processes.
package commands

import (
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
)

const prefix = "/process.Process/"

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	keepalive := reply{event{Keepalive: &connectwire.Empty{}}}
	return []edge.Route{
		connectwire.Stream(e, prefix+"Start", keepalive, start),
		connectwire.Stream(e, prefix+"Connect", keepalive, connect),
		connectwire.Unary(e, prefix+"List", list),
		connectwire.Unary(e, prefix+"SendInput", sendInput),
		connectwire.Unary(e, prefix+"CloseStdin", closeStdin),
		connectwire.Unary(e, prefix+"SendSignal", sendSignal),
		connectwire.Unary(e, prefix+"Update", update),
		connectwire.Collect(e, prefix+"StreamInput", streamInput),
	}
}
