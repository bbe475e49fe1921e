package guestapi

import (
	"context"
	"io"
	"strconv"
	"strings"

	"example.com/space/engine"
)

// SocketTable is a file in which the guest's kernel lists sockets. Every release's agent can serve it.
type SocketTable string

// The tables of TCP sockets. A kernel without IPv6 lacks the second.
const (
	TCP4Table SocketTable = "/proc/net/tcp"
	TCP6Table SocketTable = "/proc/net/tcp6"
)

// ListeningPorts reads only the start of a table, where the kernel puts the sockets that listen.
func (c *Client) ListeningPorts(ctx context.Context, table SocketTable) (ports []engine.Port, err error) {
	const maxBytes, listen = 256 << 10, "0A"
	file, err := c.ReadFile(ctx, FileTarget{Path: string(table), User: "0:0"})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes))
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen {
			_, hex, _ := strings.Cut(fields[1], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil && port != 0 {
				ports = append(ports, engine.Port(port))
			}
		}
	}
	return ports, err
}
