// Package files serves what E2B's agent does with files: its Filesystem service, and uploads and downloads.
package files

import (
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
)

const service = "/filesystem.Filesystem/"

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	transfers := &transfers{edge: e, signers: newSigners(e)}
	return []edge.Route{
		connectwire.Unary(e, service+"Stat", explained(stat)),
		connectwire.Unary(e, service+"MakeDir", explained(makeDir)),
		connectwire.Unary(e, service+"Move", explained(move)),
		connectwire.Unary(e, service+"Remove", explained(remove)),
		connectwire.Unary(e, service+"ListDir", explained(listDir)),
		connectwire.Stream(e, service+"WatchDir", watchMessage{Keepalive: &connectwire.Empty{}}, watchDir),
		connectwire.Unary(e, service+"CreateWatcher", explained(createWatcher)),
		connectwire.Unary(e, service+"GetWatcherEvents", explained(watcherEvents)),
		connectwire.Unary(e, service+"RemoveWatcher", explained(removeWatcher)),
		transfers.route("GET /files", reading, download),
		transfers.route("POST /files", writing, upload),
	}
}

func explained[In, Out any](handle func(*connectwire.Call, In) (Out, error)) func(*connectwire.Call, In) (Out, error) {
	return func(c *connectwire.Call, in In) (Out, error) {
		out, err := handle(c, in)
		return out, explain(err)
	}
}
