// Package ports carries HTTP from the E2B listener to a port inside a sandbox.
package ports

import (
	"net/http"
	"regexp"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// The ports that E2B gives a meaning.
const (
	// Agent is where the SDKs expect E2B's agent. The listener answers in its place.
	Agent engine.Port = 49983
	// interpreter runs the code of whoever reaches it.
	interpreter engine.Port = 49999
)

// Target is a port of a sandbox.
type Target struct {
	// Sandbox is empty where only the request's token names it.
	Sandbox edge.ShortID
	Port    engine.Port
	// ownOrigin is set if the request's host names the port.
	ownOrigin bool
}

// portHost wants a long id, so that a name such as 10-lab.example can still be the listener's own.
var portHost = regexp.MustCompile(`^(\d+)-([a-z0-9]{16,63})(?:[.:]|$)`)

// TargetOf says where a request is going: to Agent, unless it says otherwise.
// The host wins over the headers, so that a page that a sandbox serves reaches nothing else through its own origin.
func TargetOf(r *http.Request) (target Target, byHost bool, err error) {
	port, sandbox := r.Header.Get(edge.PortHeader), r.Header.Get(edge.SandboxHeader)
	if parts := portHost.FindStringSubmatch(strings.ToLower(r.Host)); parts != nil {
		port, sandbox, byHost = parts[1], parts[2], true
	}
	target = Target{Sandbox: edge.ShortID(sandbox), Port: Agent, ownOrigin: byHost}
	if port != "" {
		if target.Port, err = engine.ParsePort(port); err != nil {
			err = edge.Errorf(http.StatusBadRequest, "%.20q is not a sandbox's port: use a number from 1 to 65535", port)
		}
	}
	return target, byHost, err
}
