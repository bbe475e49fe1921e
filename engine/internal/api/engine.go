package api

import (
	"net/http"

	"example.com/space/engine"
)

const healthPath = "/healthz"

// NodeParam names a worker in the path.
type NodeParam struct {
	NodeID engine.WorkerID `path:"node_id"`
}

type listNodeVolumesInput struct {
	NodeParam
	PageParams
}

type removeNodeInput struct {
	NodeParam
	Force bool `query:"force" doc:"Give up the sandboxes and volumes that only this worker has."`
}

func (s *Server) engineRoutes() {
	health := get("checkHealth", healthPath, "Check that the API serves")
	health.Security = []map[string][]string{{}}
	route(s, health, func(*call, *struct{}) (acknowledgement, error) { return acknowledgement{OK: true}, nil })
	route(s, get("getStatus", "/v1/status", "Describe the engine"), plain(s.Nodes.Status))
	route(s, get("getDiskUsage", "/v1/usage", "Measure what takes up the workers' disks"), plain(s.Nodes.DiskUsage))
	route(s, op("shutDownEngine", http.MethodPost, "/v1/engine:shutdown", http.StatusOK, "Suspend all sandboxes, then stop the engine"),
		func(c *call, in *struct{ Body *engine.Shutdown }) (acknowledgement, error) {
			return s.Nodes.ShutDown(c.Caller, orZero(in.Body))
		})
	route(s, op("setHostNetwork", http.MethodPut, "/v1/engine/network", http.StatusOK,
		"Tell the gateway of the host's proxy, certificates and mirrors"),
		func(c *call, in *struct{ Body engine.HostNetwork }) (acknowledgement, error) {
			return s.Nodes.SetHostNetwork(c, c.Caller, in.Body)
		})
	metrics := get("getMetrics", "/metrics", "")
	metrics.Hidden = true
	stream(s, metrics, func(c *call, _ *struct{}) error {
		if err := c.RequireAdmin("read the metrics"); err != nil {
			return err
		}
		return s.Metrics.Serve(c.w, c.r)
	})

	const nodePath = "/v1/nodes/{node_id}"
	route(s, get("listNodes", "/v1/nodes", "List the workers by id"), paged(s.Nodes.List))
	route(s, op("drainNode", http.MethodPost, nodePath+":drain", http.StatusAccepted,
		"Move a worker's sandboxes away, and give it no new ones"),
		func(c *call, in *NodeParam) (engine.Drained, error) { return s.Nodes.Drain(c, c.Caller, in.NodeID) })
	route(s, op("resumeNode", http.MethodPost, nodePath+":resume", http.StatusOK, "Let a drained worker take sandboxes again"),
		func(c *call, in *NodeParam) (engine.Node, error) { return s.Nodes.Resume(c, c.Caller, in.NodeID) })
	route(s, op("removeNode", http.MethodDelete, nodePath, http.StatusOK, "Stop waiting for a worker that is away"),
		func(c *call, in *removeNodeInput) (acknowledgement, error) {
			return s.Nodes.Remove(c, c.Caller, in.NodeID, in.Force)
		})
	route(s, get("listNodeVolumes", nodePath+"/volumes", "List the volumes whose only current copy is on a worker"),
		func(c *call, in *listNodeVolumesInput) (engine.Page[engine.Volume], error) {
			return s.Nodes.Volumes(c, c.Caller, in.page(), in.NodeID)
		})
}
