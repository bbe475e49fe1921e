// Package peeruid finds the local user at the other end of a TCP connection over IPv4 loopback.
package peeruid

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// ErrClosed says that the peer has already closed its socket, so the kernel no longer knows whose it was.
var ErrClosed = errors.New("the client had already closed its end")

// socketID is the kernel's inet_diag_sockid. Its ports and addresses are big-endian.
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

// request is inet_diag_req_v2.
type request struct {
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// response is inet_diag_msg.
type response struct {
	Family, State, Timer, Retransmits          uint8
	ID                                         socketID
	Expires, ReadQueue, WriteQueue, UID, Inode uint32
}

// Of returns the uid that owns the peer's socket.
//
// It asks sock_diag for exactly that socket. netlink.SocketGet would not do: it matches by the ports alone, which
// another user can repeat from another loopback address, and it misses an IPv6 socket with an IPv4-mapped address.
func Of(conn *net.TCPConn) (uint32, error) {
	peer, own := conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort()
	found, err := lookUp(peer, own)
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, ErrClosed
	case err != nil:
		return 0, fmt.Errorf("cannot ask the kernel whose connection it is: %w", err)
	// A socket that no process holds has no inode, and reports uid 0. In place of one that is gone, the kernel returns
	// whatever listens on its port.
	case found.Inode == 0 || binary.BigEndian.Uint16(found.ID.DestinationPort[:]) != own.Port():
		return 0, ErrClosed
	default:
		return found.UID, nil
	}
}

func lookUp(source, destination netip.AddrPort) (found response, err error) {
	id := socketID{Cookie: [2]uint32{nl.TCPDIAG_NOCOOKIE, nl.TCPDIAG_NOCOOKIE}}
	binary.BigEndian.PutUint16(id.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(id.DestinationPort[:], destination.Port())
	copy(id.Source[:], source.Addr().Unmap().AsSlice())
	copy(id.Destination[:], destination.Addr().Unmap().AsSlice())
	payload, err := binary.Append(nil, binary.NativeEndian, request{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, ID: id})
	if err != nil {
		return found, err
	}
	message := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, 0)
	message.AddRawData(payload)
	replies, err := message.Execute(unix.NETLINK_INET_DIAG, nl.SOCK_DIAG_BY_FAMILY)
	if err != nil {
		return found, err
	}
	if len(replies) != 1 {
		return found, fmt.Errorf("it gave %d replies", len(replies))
	}
	_, err = binary.Decode(replies[0], binary.NativeEndian, &found)
	return found, err
}
