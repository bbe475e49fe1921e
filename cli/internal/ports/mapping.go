// Package ports makes a sandbox's TCP ports reachable on this machine's loopback addresses.
package ports

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"example.com/space/engine"
)

// firstUnprivileged is the lowest port that a sandbox may be given unasked, or for longer than a command runs.
const firstUnprivileged = 1024

// Mapping maps a local port to a sandbox's port. Local port 0 means any free port.
type Mapping struct {
	Local  engine.Port `json:"local"`
	Remote engine.Port `json:"sandbox"`
}

// ParseMapping reads PORT or LOCAL:PORT. As Docker's users write it, it may also start with 127.0.0.1: and end with /tcp.
func ParseMapping(text string) (mapping Mapping, err error) {
	local, remote, both := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(text, "127.0.0.1:"), "/tcp"), ":")
	if !both {
		remote = local
	}
	if mapping.Remote, err = engine.ParsePort(remote); err == nil && local != "0" {
		mapping.Local, err = engine.ParsePort(local)
	}
	if err != nil {
		return mapping, fmt.Errorf("%.80q is not PORT or LOCAL:PORT: give numbers from 1 to 65535, or 0 as LOCAL for any free port", text)
	}
	return mapping, nil
}

func (m Mapping) String() string { return fmt.Sprintf("%d->%d", m.Local, m.Remote) }

// List puts mappings on one line.
func List(mappings []Mapping) string {
	texts := make([]string, len(mappings))
	for i, mapping := range mappings {
		texts[i] = mapping.String()
	}
	return strings.Join(texts, ", ")
}

// Announcement tells the user where the port is.
func (m Mapping) Announcement() string {
	return fmt.Sprintf("port %d is at http://localhost:%d", m.Remote, m.Local)
}

// Listener is a mapping whose local port is bound.
type Listener struct {
	Mapping
	sockets []*net.TCPListener
}

// TakenError is a local port that another program listens on.
type TakenError Mapping

func (e TakenError) Error() string {
	return fmt.Sprintf("local port %d is taken: choose another as LOCAL:%d, or any free one as 0:%[2]d", e.Local, e.Remote)
}

// Listen binds both of localhost's addresses. With only one, it would get the clients of a program that has the other.
func (m Mapping) Listen() (Listener, error) {
	four, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(m.Local)})
	if errors.Is(err, syscall.EADDRINUSE) {
		return Listener{}, TakenError(m)
	} else if err != nil {
		return Listener{}, fmt.Errorf("%w: choose another local port as LOCAL:%d, or any free one as 0:%[2]d", err, m.Remote)
	}
	listener := Listener{Mapping{engine.Port(four.Addr().(*net.TCPAddr).Port), m.Remote}, []*net.TCPListener{four}}
	six, err := net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: int(listener.Local)})
	switch {
	case err == nil:
		listener.sockets = append(listener.sockets, six)
	case errors.Is(err, syscall.EADDRINUSE):
		defer listener.Close()
		if m.Local == 0 {
			return m.Listen()
		}
		return Listener{}, TakenError(m)
	} // With any other error, the host has no IPv6.
	return listener, nil
}

// ListenAnywhere binds any free port if the mapping's own is taken or privileged.
func (m Mapping) ListenAnywhere() (Listener, error) {
	if m.Local >= firstUnprivileged {
		if listener, err := m.Listen(); err == nil {
			return listener, nil
		}
	}
	return Mapping{Remote: m.Remote}.Listen()
}

// Close frees the port.
func (l Listener) Close() {
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
}

// Listeners are several bound mappings.
type Listeners []Listener

// Close frees the ports, unless a publisher has them too.
func (l Listeners) Close() {
	for _, listener := range l {
		listener.Close()
	}
}

// Mappings has the local ports that were bound.
func (l Listeners) Mappings() (mappings []Mapping) {
	for _, listener := range l {
		mappings = append(mappings, listener.Mapping)
	}
	return mappings
}
