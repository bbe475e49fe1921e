package daemon

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/lib/pki"
)

// listenerName is a listener's name in SPACE_TLS_LISTENERS.
type listenerName string

const (
	apiListener       listenerName = "api"
	dataPlaneListener listenerName = "dataplane"
	e2bListener       listenerName = "e2b"
)

// exposure says which of a cluster's listeners clients reach with no ingress in between. Those serve only TLS.
type exposure struct {
	node      netip.Addr
	listeners []string
	ca        *pki.ListenerCA
}

func exposureFromEnv(tokens *sessiontoken.Signer) (e exposure, err error) {
	e.listeners = strings.Fields(os.Getenv("SPACE_TLS_LISTENERS"))
	if err := e.node.UnmarshalText([]byte(os.Getenv("SPACE_NODE_ADDRESS"))); err != nil {
		return e, fmt.Errorf("SPACE_NODE_ADDRESS: %w", err)
	}
	e.ca, err = tokens.ListenerCA(e.node)
	return e, err
}

// secure returns the function that adds TLS to an exposed listener, and the argument otherwise for any other.
func (e exposure) secure(name listenerName, otherwise func(net.Listener) net.Listener) func(net.Listener) net.Listener {
	if slices.Contains(e.listeners, string(name)) {
		return onlyTLS(e.ca.Config())
	}
	return otherwise
}
