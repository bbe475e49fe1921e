package machine

import (
	"errors"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// connection is a TCP connection through the gateway, whose end there does not outlive the VM.
type connection struct {
	namespace     namespace
	local, remote *net.TCPAddr
}

func outsideConnections() ([]connection, error) {
	own, err := guestNamespace.connections(func(c connection) bool {
		return c.local.IP.Equal(net.ParseIP(guestapi.GuestIP)) && leavesGuest(c.remote.IP)
	})
	contained, containedErr := containerConnections()
	return append(own, contained...), errors.Join(err, containedErr)
}

func (n namespace) connections(wanted func(connection) bool) (found []connection, err error) {
	err = n.diagnose(func(handle *netlink.Handle) error {
		// An IPv6 socket can hold an IPv4 connection.
		for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
			sockets, err := handle.SocketDiagTCP(family)
			if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
				return err
			}
			for _, socket := range sockets {
				id, hasOwner := socket.ID, socket.INode != 0
				c := connection{
					namespace: n,
					local:     &net.TCPAddr{IP: id.Source, Port: int(id.SourcePort)},
					remote:    &net.TCPAddr{IP: id.Destination, Port: int(id.DestinationPort)},
				}
				if hasOwner && id.DestinationPort != 0 && wanted(c) {
					found = append(found, c)
				}
			}
		}
		return nil
	})
	return found, err
}

// leavesGuest is false for the guest's own address, and for those of its containers.
func leavesGuest(address net.IP) bool {
	gateway := net.ParseIP(guestapi.GatewayIP)
	routes, _ := netlink.RouteGet(address) // without a route, nothing leaves
	return address.Equal(gateway) || len(routes) > 0 && routes[0].Gw.Equal(gateway)
}

// abort fails the connections at once. A program that only waits for an answer would otherwise never hear of their end.
func abort(connections []connection) error {
	var failures []error
	for _, c := range connections {
		err := c.namespace.diagnose(func(handle *netlink.Handle) error { return handle.SocketDestroy(c.local, c.remote) })
		if !errors.Is(err, unix.ENOENT) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
