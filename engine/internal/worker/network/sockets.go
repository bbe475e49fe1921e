package network

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// The ports that the firewall redirects the guest's traffic to. They must never change, since a running VM keeps the
// rules that it started with.
const (
	gatewayTCPPort = 15001
	gatewayDNSPort = 15053
)

// Sockets are where a guest's traffic arrives. While they are closed, all of it is refused.
type Sockets struct {
	TCP net.Listener
	DNS net.PacketConn
}

// Listen opens the gateway's sockets in the namespace.
func (n *Namespace) Listen() (sockets Sockets, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // its sockets do not know their original destination
	err = visit(n.Enter, func() (err error) {
		if sockets.TCP, err = config.Listen(context.Background(), "tcp4",
			fmt.Sprintf("%s:%d", guestapi.GatewayIP, gatewayTCPPort)); err != nil {
			return err
		}
		if sockets.DNS, err = config.ListenPacket(context.Background(), "udp4",
			fmt.Sprintf("%s:%d", guestapi.GatewayIP, gatewayDNSPort)); err != nil {
			sockets.TCP.Close()
		}
		return err
	})
	return sockets, err
}

// OriginalDestination returns where a connection that Sockets.TCP accepted was going.
func OriginalDestination(conn net.Conn) (netip.AddrPort, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	var answer *unix.IPv6Mreq // the one getter whose buffer fits a sockaddr_in
	closed := raw.Control(func(fd uintptr) { answer, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) })
	if err := errors.Join(closed, err); err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(answer.Multiaddr[4:8])), binary.BigEndian.Uint16(answer.Multiaddr[2:4])), nil
}
