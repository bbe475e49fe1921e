package client

import (
	"context"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/portwire"
)

// PortSession returns a token for one TCP port of a sandbox, and the URLs on the data plane that it opens.
// Nothing needs to listen on the port yet.
func (c *Client) PortSession(ctx context.Context, sandbox engine.SandboxID, port engine.Port) (engine.PortSession, error) {
	create := c.api(http.MethodPost, sandboxPath(sandbox)+"/port-sessions")
	return fetch[engine.PortSession](ctx, c, create.withJSON(engine.CreatePortSession{Port: port}))
}

// ListeningPorts returns the TCP ports that listen in a running sandbox. It does not wake the sandbox.
func (c *Client) ListeningPorts(ctx context.Context, sandbox engine.SandboxID) ([]engine.Port, error) {
	listening, err := fetch[engine.ListeningPorts](ctx, c, c.api(http.MethodGet, sandboxPath(sandbox)+"/listening-ports"))
	return listening.Ports, err
}

// DialPort connects to a TCP port of a sandbox, also to one that is bound to the sandbox's loopback.
// If nothing listens there, the error is [engine.CodePortUnreachable].
//
// Each dial gets a new token, and the connection outlives both that and ctx.
// Like a [*net.TCPConn], it has a method CloseWrite.
func (c *Client) DialPort(ctx context.Context, sandbox engine.SandboxID, port engine.Port) (net.Conn, error) {
	session, err := c.PortSession(ctx, sandbox, port)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Authorization": {"Bearer " + session.Token}}
	conn, err := c.dialSocket(ctx, session.TunnelURL, &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: header})
	if err != nil {
		return nil, err
	}
	return portwire.NewConn(portwire.NewSocket(context.WithoutCancel(ctx), conn)), nil
}
