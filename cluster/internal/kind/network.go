package kind

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// subnets are the addresses of one cluster.
type subnets struct{ nodes, pods, services netip.Prefix }

// privateRanges are tried in this order. The last is for a VPN that holds all the usual ones.
var privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"}

// chooseSubnets returns the usual subnets, or others where those overlap what is taken.
func chooseSubnets(taken []netip.Prefix) (chosen subnets, err error) {
	taken = slices.Clone(taken)
	for _, want := range []struct {
		subnet *netip.Prefix
		usual  string
	}{{&chosen.pods, "10.244.0.0/16"}, {&chosen.services, "10.96.0.0/22"}, {&chosen.nodes, "10.245.0.0/24"}} {
		var found bool
		if *want.subnet, found = freeSubnet(netip.MustParsePrefix(want.usual), taken); !found {
			return subnets{}, errors.New("this host's routes leave no private subnet for the cluster: see `ip route show table all`")
		}
		taken = append(taken, *want.subnet)
	}
	return chosen, nil
}

func freeSubnet(usual netip.Prefix, taken []netip.Prefix) (netip.Prefix, bool) {
	if !slices.ContainsFunc(taken, usual.Overlaps) {
		return usual, true
	}
	for _, text := range privateRanges {
		within := netip.MustParsePrefix(text)
		first := binary.BigEndian.Uint32(within.Addr().AsSlice())
		// From the top, since Docker and most networks fill a range from the bottom.
		for i := 1<<(usual.Bits()-within.Bits()) - 1; i >= 0; i-- {
			var address [4]byte
			binary.BigEndian.PutUint32(address[:], first+uint32(i)<<(32-usual.Bits()))
			if candidate := netip.PrefixFrom(netip.AddrFrom4(address), usual.Bits()); !slices.ContainsFunc(taken, candidate.Overlaps) {
				return candidate, true
			}
		}
	}
	return netip.Prefix{}, false
}

// hostRoutes reads every table, since VPNs often have their own. Docker's networks are among the routes.
func hostRoutes() ([]netip.Prefix, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("read this host's routes: %w", err)
	}
	var taken []netip.Prefix
	for _, route := range routes {
		// Anything wider is a default route, or a VPN's way of overriding one.
		if prefix, err := netip.ParsePrefix(route.Dst.String()); err == nil && prefix.Bits() >= 8 {
			taken = append(taken, prefix)
		}
	}
	return taken, nil
}

// createNetwork gives the cluster a network of its own. The one that Kind shares among clusters keeps its subnet for
// good, whatever VPN comes later, and would let other clusters reach the engine's node ports.
func (n nodes) createNetwork(ctx context.Context) (subnets, error) {
	taken, err := hostRoutes()
	if err != nil {
		return subnets{}, err
	}
	args := []string{"network", "create", "--driver=bridge"}
	const mtuOption = "com.docker.network.driver.mtu"
	mtu, _ := n.run(ctx, "network", "inspect", "bridge", "--format", `{{index .Options "`+mtuOption+`"}}`) // Docker's alone
	if _, err := strconv.Atoi(mtu); err == nil {
		args = append(args, "--opt="+mtuOption+"="+mtu)
	}
	// A network without a route, or one that another home is making just now, shows only as a refusal.
	for attempt := 1; ; attempt++ {
		chosen, err := chooseSubnets(taken)
		if err != nil {
			return chosen, err
		}
		_, err = n.run(ctx, append(args, "--subnet="+chosen.nodes.String(), n.name)...)
		if err == nil || attempt == 8 || ctx.Err() != nil {
			return chosen, err
		}
		taken = append(taken, chosen.nodes)
	}
}

func (n nodes) deleteNetwork(ctx context.Context) error {
	names, err := n.run(ctx, "network", "ls", "--format", "{{.Name}}")
	if slices.Contains(strings.Fields(names), n.name) {
		_, err = n.run(ctx, "network", "rm", n.name)
	}
	return err
}

// ports are on the host's loopback address.
type ports struct{ api, dataPlane, e2b int }

const loopback = "127.0.0.1"

func loopbackURL(port int) string { return "http://" + net.JoinHostPort(loopback, strconv.Itoa(port)) }

// choosePorts prefers the ports of the earlier URLs, or else the defaults, and falls back to free ones.
func choosePorts(apiURL, dataPlaneURL, e2bURL string) (ports, error) {
	var chosen [3]int
	for i, earlier := range []string{cmp.Or(apiURL, loopbackURL(7410)), cmp.Or(dataPlaneURL, loopbackURL(7411)),
		cmp.Or(e2bURL, loopbackURL(7415))} {
		port := "0"
		if address, err := url.Parse(earlier); err == nil {
			port = address.Port()
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
		if err != nil {
			listener, err = net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		}
		if err != nil {
			return ports{}, fmt.Errorf("find a free port: %w", err)
		}
		defer listener.Close()
		chosen[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports{api: chosen[0], dataPlane: chosen[1], e2b: chosen[2]}, nil
}
