// Package mocknet is a small internet for the guard suite: a resolver and web sites that record what reaches them.
//
// The gateway takes its host's own addresses for private ones, so the mocks live in a namespace of their own, at the
// far end of a veth pair. Neither end has a route out.
package mocknet

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	h "example.com/space/e2e/internal/harness"
)

const (
	// Resolver is the DNS server's address, which e2e/sealed names too. It is private, as on most laptops.
	Resolver = "192.168.53.53"
	// HostAddress is the test's own end of the link.
	HostAddress = "192.0.2.1"
	farAddress  = "192.0.2.2"
)

var (
	publicRange  = netip.MustParsePrefix("203.0.113.0/24")
	privateRange = netip.MustParsePrefix("10.99.0.0/24")
)

// Internet is the set of mocks. They stop when the test ends.
type Internet struct {
	// CAFile is the certificate that signs those of the sites.
	CAFile string

	namespace netns.NsHandle
	arrivals  *nftables.Set

	mu              sync.Mutex
	public, private netip.Addr // the last that were given out
	sites           map[string]*Site
	questions       []string
}

// Start skips the test, before anything is sent or changed, unless it runs in a namespace made for it, with no route
// out.
func Start(t *testing.T) *Internet {
	t.Helper()
	requireSealed(t)
	n := &Internet{public: publicRange.Addr(), private: privateRange.Addr(), sites: map[string]*Site{}}
	// The thread stays locked, and so ends with its goroutine if a step fails.
	runtime.LockOSThread()
	near, err := netns.Get()
	h.Check(t, err)
	defer near.Close()
	n.namespace, err = netns.New()
	h.Check(t, err)
	t.Cleanup(func() { n.namespace.Close() })

	ip(t, "link set lo up", fmt.Sprint("link add far type veth peer name mocks netns /proc/", os.Getpid(), "/fd/", int(near)),
		"address add "+farAddress+"/30 dev far", "link set far up", "address add "+Resolver+"/32 dev lo",
		"route add local "+publicRange.String()+" dev lo", "route add local "+privateRange.String()+" dev lo")
	n.recordArrivals(t)
	serveDNS(t, Resolver, n.lookup)
	n.serveSites(t)
	h.Check(t, netns.Set(near))
	runtime.UnlockOSThread()

	t.Cleanup(func() { ip(t, "link delete mocks") })
	ip(t, "address add "+HostAddress+"/30 dev mocks", "link set mocks up", "route add "+Resolver+" via "+farAddress,
		"route add "+publicRange.String()+" via "+farAddress, "route add "+privateRange.String()+" via "+farAddress)
	return n
}

func requireSealed(t *testing.T) {
	t.Helper()
	own, err := os.Readlink("/proc/self/ns/net")
	h.Check(t, err)
	if os.Getenv("SPACE_E2E_SEALED") != own && os.Getenv("KINDRIG_NODE_IMAGE") == "" {
		t.Skip("needs a network namespace of its own: run it through e2e/sealed, as `make test-guard` does")
	}
	for _, family := range []string{"-4", "-6"} {
		if route := h.Run(t, "ip", family, "route", "show", "table", "all", "default").OK(); route != "" {
			t.Skipf("needs a network with no route out, and this one has: %s", route)
		}
	}
}

// ip runs commands in the calling thread's namespace.
func ip(t *testing.T, commands ...string) {
	t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	h.Start(t, cmd).Wait().OK()
}

func (n *Internet) firewall(t *testing.T) *nftables.Conn {
	t.Helper()
	conn, err := nftables.New(nftables.WithNetNSFd(int(n.namespace)))
	h.Check(t, err)
	return conn
}

// recordArrivals makes the kernel record the destination of every packet. Unlike a packet capture, that neither drops
// nor lags.
func (n *Internet) recordArrivals(t *testing.T) {
	t.Helper()
	conn := n.firewall(t)
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "mocks"})
	n.arrivals = &nftables.Set{Table: table, Name: "arrivals", KeyType: nftables.TypeIPAddr, Dynamic: true}
	h.Check(t, conn.AddSet(n.arrivals, nil))
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "record", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw,
	})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: 16, Len: 4},
		&expr.Dynset{SrcRegKey: 1, SetName: n.arrivals.Name, SetID: n.arrivals.ID, Operation: unix.NFT_DYNSET_OP_ADD},
	}})
	h.Check(t, conn.Flush())
}

// Reached reports whether any packet has ever arrived for the address.
func (n *Internet) Reached(t *testing.T, address netip.Addr) bool {
	t.Helper()
	seen, err := n.firewall(t).GetSetElements(n.arrivals)
	h.Check(t, err)
	return slices.ContainsFunc(seen, func(element nftables.SetElement) bool { return bytes.Equal(element.Key, address.AsSlice()) })
}

// PublicAddress returns an unused address that a policy takes for a public one.
func (n *Internet) PublicAddress() netip.Addr { return n.advance(&n.public) }

// JoinLAN attaches the test's host to a network of the mocks, until the test ends. The host and the neighbour, which
// answers for every site, have addresses in it.
func (n *Internet) JoinLAN(t *testing.T, host netip.Prefix, neighbour netip.Addr) {
	t.Helper()
	far, err := netlink.NewHandleAt(n.namespace)
	h.Check(t, err)
	t.Cleanup(far.Close)
	for _, end := range []struct {
		handle  *netlink.Handle
		device  string
		address netip.Prefix
	}{{new(netlink.Handle), "mocks", host}, {far, "far", netip.PrefixFrom(neighbour, host.Bits())}} {
		link, err := end.handle.LinkByName(end.device)
		h.Check(t, err)
		address, err := netlink.ParseAddr(end.address.String())
		h.Check(t, err)
		address.Flags = unix.IFA_F_NODAD
		h.Check(t, end.handle.AddrAdd(link, address))
		t.Cleanup(func() { h.Check(t, end.handle.AddrDel(link, address)) })
	}
}

// PrivateAddress returns an unused private address.
func (n *Internet) PrivateAddress() netip.Addr { return n.advance(&n.private) }

func (n *Internet) advance(last *netip.Addr) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	*last = last.Next()
	return *last
}
