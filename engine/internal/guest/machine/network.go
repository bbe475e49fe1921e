package machine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// link is one of the VM's two network devices.
type link struct {
	name            string
	mac, ip         string
	peerMAC, peerIP string
	mtu             int
}

var (
	guestLink = link{
		name: "eth0", mac: guestapi.GuestMAC, ip: guestapi.GuestIP,
		peerMAC: guestapi.GatewayMAC, peerIP: guestapi.GatewayIP, mtu: 1500,
	}
	agentLink = link{
		name: "agent0", mac: guestapi.AgentMAC, ip: guestapi.AgentIP,
		peerMAC: guestapi.WorkerMAC, peerIP: guestapi.WorkerIP, mtu: guestapi.AgentLinkMTU,
	}
)

// setUpNetwork deals with the agent's device first, since it may hold the name eth0.
func setUpNetwork() (net.Listener, error) {
	listener, err := listenApart()
	if err != nil {
		return nil, fmt.Errorf("the agent's link: %w", err)
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(netlink.LinkSetUp(loopback), guestLink.configure()); err != nil {
		return nil, err
	}
	// As in a container, any user may ping and listen on any port.
	_ = setKernel("net/ipv4/ping_group_range", "0 2147483647")
	_ = setKernel("net/ipv4/ip_unprivileged_port_start", "0")
	return listener, netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(guestLink.peerIP)})
}

// listenApart listens in a namespace that only the socket keeps alive, out of reach of the guest's firewall and routes.
func listenApart() (listener net.Listener, err error) {
	device, err := agentLink.find()
	if err != nil {
		return nil, err
	}
	outside, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer outside.Close()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer home.Close()
	apart, err := netns.New()
	if err != nil {
		return nil, err
	}
	defer apart.Close()
	defer func() { err = errors.Join(err, netns.Set(home)) }()

	if err := outside.LinkSetNsFd(device, int(apart)); err != nil {
		return nil, err
	}
	if err := agentLink.configure(); err != nil {
		return nil, err
	}
	// The default buffers hold only a packet or two of this link's size.
	_ = setKernel("net/ipv4/tcp_rmem", "4096 1048576 4194304")
	_ = setKernel("net/ipv4/tcp_wmem", "4096 1048576 4194304")
	_ = setKernel("net/ipv4/tcp_slow_start_after_idle", "0")
	config := net.ListenConfig{KeepAlive: -1} // probes would wake an idle VM
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp4", net.JoinHostPort(agentLink.ip, strconv.Itoa(guestapi.AgentPort)))
}

func (l link) find() (netlink.Link, error) {
	devices, err := netlink.LinkList()
	if err != nil {
		return nil, err
	}
	for _, device := range devices {
		if device.Attrs().HardwareAddr.String() == l.mac {
			return device, nil
		}
	}
	return nil, fmt.Errorf("no network device has the address %s", l.mac)
}

// configure leaves the link with nothing to ask its peer: no ARP, and no IPv6 with its router solicitations.
func (l link) configure() error {
	device, err := l.find()
	if err != nil {
		return err
	}
	peerMAC, err := net.ParseMAC(l.peerMAC)
	if err != nil {
		return err
	}
	if err := errors.Join(netlink.LinkSetName(device, l.name), netlink.LinkSetMTU(device, l.mtu)); err != nil {
		return err
	}
	if err := setKernel("net/ipv6/conf/"+l.name+"/disable_ipv6", "1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	address := &net.IPNet{IP: net.ParseIP(l.ip), Mask: net.CIDRMask(guestapi.LinkPrefixBits, 32)}
	return errors.Join(
		netlink.AddrAdd(device, &netlink.Addr{IPNet: address}),
		netlink.LinkSetUp(device),
		netlink.NeighSet(&netlink.Neigh{LinkIndex: device.Attrs().Index, State: netlink.NUD_PERMANENT, IP: net.ParseIP(l.peerIP), HardwareAddr: peerMAC}),
	)
}
