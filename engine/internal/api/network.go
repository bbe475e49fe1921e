package api

import (
	"net/http"

	"example.com/space/engine"
)

func (s *Server) networkRoutes() {
	const path = sandboxPath + "/network"
	route(s, get("getNetwork", path, "Get a sandbox's network policy"), ofSandbox(s.Networks.Get))
	route(s, op("setNetwork", http.MethodPut, path, http.StatusOK, "Replace a sandbox's network policy"),
		func(c *call, in *sandboxInput[engine.NetworkPolicy]) (engine.NetworkPolicy, error) {
			return s.Networks.Set(c, c.Caller, in.SandboxID, in.Body)
		})
	route(s, op("changeNetwork", http.MethodPost, path+":change", http.StatusOK, "Add rules to a sandbox's network policy"),
		func(c *call, in *sandboxInput[engine.ChangeNetwork]) (engine.NetworkPolicy, error) {
			return s.Networks.Change(c, c.Caller, in.SandboxID, in.Body)
		})
	stream(s, streamed(get("getNetworkLog", path+"/log", "Read the gateway's decisions"), jsonLinesType,
		schemaOf[engine.NetworkDecision](s.schemas()), "One decision on each line. Its text is the guest's: escape it before showing it."),
		func(c *call, in *followInput) error {
			return c.copyAs(jsonLinesType)(s.Networks.OpenLog(c, c.Caller, in.SandboxID, in.Follow))
		})
}
