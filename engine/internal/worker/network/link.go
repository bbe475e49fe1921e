package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// Link is one of a VM's two network devices. Snapshots hold these values, so they never vary.
type Link struct {
	Tap      string
	GuestMAC string

	hostMAC, hostIP, guestIP string
	mtu                      int
}

var (
	guestLink = Link{
		Tap: "guest0", GuestMAC: guestapi.GuestMAC,
		hostMAC: guestapi.GatewayMAC, hostIP: guestapi.GatewayIP, guestIP: guestapi.GuestIP, mtu: 1500,
	}
	agentLink = Link{
		Tap: "agent0", GuestMAC: guestapi.AgentMAC,
		hostMAC: guestapi.WorkerMAC, hostIP: guestapi.WorkerIP, guestIP: guestapi.AgentIP, mtu: guestapi.AgentLinkMTU,
	}
)

// Links lists the devices in the order in which a VMM attaches them.
func Links() []Link { return []Link{guestLink, agentLink} }

// OpenTap opens the link's device, for a VMM that takes a descriptor.
func (n *Namespace) OpenTap(link Link) (tap *os.File, err error) {
	err = visit(n.Enter, func() (err error) {
		tap, err = openTap(link.Tap)
		return err
	})
	return tap, err
}

func openTap(name string) (*os.File, error) {
	const tun = "/dev/net/tun"
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open(tun, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: tun, Err: err}
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("TUNSETIFF", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// addLinks runs inside the new namespace, so the settings below are that namespace's own.
func addLinks(owner int) error {
	for setting, value := range map[string]string{"ipv6/conf/default/disable_ipv6": "1", "ipv4/ip_forward": "0",
		"ipv4/icmp_ratelimit": "0"} {
		if err := os.WriteFile("/proc/sys/net/"+setting, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer handle.Close()
	for _, link := range Links() {
		if err := link.add(handle, owner); err != nil {
			return fmt.Errorf("add %s: %w", link.Tap, err)
		}
	}
	return nil
}

func makeTap(name string, owner int) error {
	// A child that was forked meanwhile would hold the device until its exec, and the VMM would find it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	tap, err := openTap(name)
	if err != nil {
		return err
	}
	fd := int(tap.Fd())
	return errors.Join(unix.IoctlSetInt(fd, unix.TUNSETOWNER, owner), unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1), tap.Close())
}

func (l Link) add(handle *netlink.Handle, owner int) error {
	if err := makeTap(l.Tap, owner); err != nil {
		return err
	}
	device, err := handle.LinkByName(l.Tap)
	if err != nil {
		return err
	}
	hostMAC, hostErr := net.ParseMAC(l.hostMAC)
	guestMAC, guestErr := net.ParseMAC(l.GuestMAC)
	address := &net.IPNet{IP: net.ParseIP(l.hostIP), Mask: net.CIDRMask(guestapi.LinkPrefixBits, 32)}
	// The neighbour entry is static, since one lost ARP request would cost a second.
	guest := &netlink.Neigh{
		LinkIndex: device.Attrs().Index, State: netlink.NUD_PERMANENT, IP: net.ParseIP(l.guestIP),
		HardwareAddr: guestMAC,
	}
	return errors.Join(hostErr, guestErr,
		handle.LinkSetHardwareAddr(device, hostMAC),
		handle.LinkSetMTU(device, l.mtu),
		handle.AddrAdd(device, &netlink.Addr{IPNet: address}),
		handle.LinkSetUp(device),
		handle.NeighSet(guest),
	)
}
