package engine

import (
	"strconv"
	"time"
)

// Port is a TCP port in a sandbox.
type Port uint16

// ParsePort reads a port's number.
func ParsePort(text string) (Port, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return 0, Errorf(CodeInvalidRequest, "%.40q is not a port: give a number from 1 to 65535", text)
	}
	return Port(number), nil
}

// PortSessionIDPrefix starts a port session's id. The port's number and "_" follow.
const PortSessionIDPrefix = "port_"

// PortTokenHeader carries a port session's token in place of Authorization, which is then left to the sandbox's service.
const PortTokenHeader = "X-Space-Token"

// CreatePortSession asks for a PortSession.
type CreatePortSession struct {
	Port Port `json:"port" minimum:"1" maximum:"65535"`
}

// PortSession gives access to one port of one sandbox. Its URLs are relative to the data plane's.
type PortSession struct {
	SessionID SessionID `json:"session_id"`
	SandboxID SandboxID `json:"sandbox_id"`
	Port      Port      `json:"port"`
	URL       string    `json:"url" doc:"The root of the HTTP service on the port. It ends in a slash."`
	TunnelURL string    `json:"tunnel_url" doc:"A WebSocket that carries one TCP connection."`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// ListeningPorts is what a guest reports of its TCP servers.
type ListeningPorts struct {
	Ports []Port `json:"ports" doc:"In ascending order. A guest can report any port."`
}
