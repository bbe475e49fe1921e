// Package onlink finds a host's own addresses, and the networks that it reaches without a router. It serves the engine
// and the space command, and is not an API for other programs.
package onlink

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// widestBits is the shortest prefix of a real network. Shorter routes stand in for the default route.
const widestBits = 8

// Networks is what is local to a host.
type Networks struct {
	// Own is the host's addresses.
	Own []netip.Prefix
	// Links is the networks that the host is attached to.
	Links []netip.Prefix
}

// Read looks at this process's network namespace.
func Read() (Networks, error) { return read(netns.None()) }

func read(namespace netns.NsHandle) (networks Networks, err error) {
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return networks, fmt.Errorf("read the host's networks: %w", err)
	}
	defer handle.Close()
	// A listing that a change interrupts has to be made again.
	for range 10 {
		if networks, err = list(handle); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	if err != nil {
		return networks, fmt.Errorf("read the host's networks: %w", err)
	}
	return networks, nil
}

func list(handle *netlink.Handle) (networks Networks, err error) {
	links, linksErr := handle.LinkList()
	addresses, addressesErr := handle.AddrList(nil, netlink.FAMILY_ALL)
	routes, routesErr := handle.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	if err := errors.Join(linksErr, addressesErr, routesErr); err != nil {
		return networks, err
	}
	add := func(to *[]netip.Prefix, network *net.IPNet) {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil && prefix.Bits() >= widestBits && !prefix.Addr().IsMulticast() {
			*to = append(*to, prefix.Masked())
		}
	}
	for _, address := range addresses {
		add(&networks.Own, netlink.NewIPNet(address.IP))
		add(&networks.Links, address.IPNet)
		add(&networks.Links, address.Peer)
	}
	// A route through a tunnel names no router either, but leads to wherever the tunnel's other end does.
	hasNeighbours := map[int]bool{}
	for _, link := range links {
		hasNeighbours[link.Attrs().Index] = link.Attrs().RawFlags&(unix.IFF_BROADCAST|unix.IFF_NOARP) == unix.IFF_BROADCAST
	}
	for _, route := range routes {
		switch {
		case route.Type == unix.RTN_LOCAL:
			add(&networks.Own, route.Dst)
		case route.Type == unix.RTN_UNICAST && route.Gw == nil && route.Via == nil && hasNeighbours[route.LinkIndex]:
			add(&networks.Links, route.Dst)
		}
	}
	return networks, nil
}

// Widest returns the prefixes that lie within no other, in order.
func Widest(prefixes []netip.Prefix) (widest []netip.Prefix) {
	for _, prefix := range slices.SortedFunc(slices.Values(prefixes), func(a, b netip.Prefix) int { return a.Compare(b) }) {
		if !slices.ContainsFunc(widest, prefix.Overlaps) {
			widest = append(widest, prefix)
		}
	}
	return widest
}

// Watcher follows the networks of one namespace, which change as a laptop moves. Its zero value follows this process's.
type Watcher struct {
	// Namespace is the path of another network namespace.
	Namespace string

	mu       sync.Mutex
	changes  *nl.NetlinkSocket
	networks Networks
	current  bool
}

// Networks is never out of date: it asks the kernel whether anything has changed, which takes one system call.
func (w *Watcher) Networks() (Networks, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changes != nil && !w.drainChanges() && w.current {
		return w.networks, nil
	}
	w.current = false
	namespace, err := netns.None(), error(nil)
	if w.Namespace != "" {
		if namespace, err = netns.GetFromPath(w.Namespace); err != nil {
			return Networks{}, fmt.Errorf("open %s: %w", w.Namespace, err)
		}
		defer namespace.Close()
	}
	if w.changes == nil {
		w.changes, err = nl.SubscribeAt(namespace, netns.None(), unix.NETLINK_ROUTE,
			unix.RTNLGRP_LINK, unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV6_ROUTE)
		if err != nil {
			return Networks{}, fmt.Errorf("watch the host's networks: %w", err)
		}
	}
	w.networks, err = read(namespace)
	w.current = err == nil
	return w.networks, err
}

// drainChanges reports whether any notice was waiting, or may have been lost.
func (w *Watcher) drainChanges() (changed bool) {
	for {
		_, _, err := unix.Recvfrom(w.changes.GetFd(), make([]byte, 1), unix.MSG_DONTWAIT)
		if err != nil && !errors.Is(err, unix.ENOBUFS) {
			return changed || !errors.Is(err, unix.EAGAIN)
		}
		changed = true
	}
}

// Close frees the watcher's socket.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changes != nil {
		w.changes.Close()
		w.changes = nil
	}
}
