package machine

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// namespace is the path of a network namespace, through a frozen process that is in it.
type namespace string

const guestNamespace namespace = ""

// diagnose lends a handle on the namespace's sockets.
func (n namespace) diagnose(use func(*netlink.Handle) error) error {
	if n == guestNamespace {
		return use(&netlink.Handle{})
	}
	opened, err := netns.GetFromPath(string(n))
	if err != nil {
		return err
	}
	defer opened.Close()
	handle, err := netlink.NewHandleAt(opened, unix.NETLINK_INET_DIAG)
	if err != nil {
		return err
	}
	defer handle.Close()
	return use(handle)
}

// containerConnections returns those that leave the guest under its address, from other network namespaces.
func containerConnections() ([]connection, error) {
	flows, err := masqueraded()
	if len(flows) == 0 {
		return nil, err
	}
	leaves := func(c connection) bool {
		return slices.ContainsFunc(flows, func(f netlink.IPTuple) bool {
			return int(f.SrcPort) == c.local.Port && int(f.DstPort) == c.remote.Port && f.SrcIP.Equal(c.local.IP) && f.DstIP.Equal(c.remote.IP)
		})
	}
	var found []connection
	var failures []error
	for _, n := range namespacesInUse() {
		connections, err := n.connections(leaves)
		found, failures = append(found, connections...), append(failures, err)
	}
	return found, errors.Join(failures...)
}

// masqueraded returns the TCP connections that the kernel gave the guest's address, as their makers see them.
func masqueraded() (found []netlink.IPTuple, err error) {
	// Most guests track nothing, and asking would load the modules.
	if tracked, _ := readKernelNumber("net/netfilter/nf_conntrack_count"); tracked == 0 {
		return nil, nil
	}
	flows, err := netlink.ConntrackTableList(netlink.ConntrackTable, unix.AF_INET)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	guest := net.ParseIP(guestapi.GuestIP)
	for _, flow := range flows {
		if flow.Forward.Protocol == unix.IPPROTO_TCP && flow.Reverse.DstIP.Equal(guest) && !flow.Forward.SrcIP.Equal(guest) {
			found = append(found, flow.Forward)
		}
	}
	return found, nil
}

func namespacesInUse() (found []namespace) {
	paths, _ := filepath.Glob("/proc/[0-9]*/ns") // only a malformed pattern fails
	seen := map[string]bool{}
	for _, path := range paths {
		if id, err := os.Readlink(path + "/net"); err == nil && !seen[id] {
			seen[id], found = true, append(found, namespace(path+"/net"))
		}
	}
	return found
}
