package onlink

import (
	"fmt"
	"net/netip"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netns"
)

// The test has a network namespace of its own, with no way out, and sends nothing.
func TestAWatcherFollowsEachChange(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test
	namespace, err := netns.New()
	if err != nil {
		t.Skipf("needs root: %v", err)
	}
	defer namespace.Close()
	watcher := Watcher{Namespace: fmt.Sprint("/proc/self/fd/", int(namespace))}
	defer watcher.Close()
	for _, step := range []struct{ commands, own, all string }{
		{"link add lan type veth peer name far; link set lan up; link set far up; tuntap add vpn mode tun; link set vpn up", "[]", "[]"},
		{"address add 192.0.2.9/25 dev lan; address add 2001:db8:1::9/64 dev lan nodad", "[192.0.2.9/32 2001:db8:1::9/128]", "[192.0.2.0/25 2001:db8:1::/64]"},
		{ // None of these is a local network.
			"route add 198.51.100.0/24 via 192.0.2.1; route add 203.0.113.0/24 dev vpn; route add 128.0.0.0/1 dev lan; route add local default dev lo table 9",
			"[192.0.2.9/32 2001:db8:1::9/128]", "[192.0.2.0/25 2001:db8:1::/64]",
		},
		{ // DHCPv6 gives a single address, and the router's advertisement a route.
			"address flush dev lan scope global; address add 2001:db8:2::9/128 dev lan nodad; route add 2001:db8:2::/64 dev lan",
			"[2001:db8:2::9/128]", "[2001:db8:2::/64]",
		},
	} {
		ip := exec.Command("ip", "-batch", "-")
		ip.Stdin = strings.NewReader(strings.ReplaceAll(step.commands, ";", "\n") + "\n")
		if output, err := ip.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		networks, err := watcher.Networks()
		global := func(prefixes ...[]netip.Prefix) string {
			return fmt.Sprint(slices.DeleteFunc(Widest(slices.Concat(prefixes...)), func(p netip.Prefix) bool { return !p.Addr().IsGlobalUnicast() }))
		}
		if own, all := global(networks.Own), global(networks.Own, networks.Links); err != nil || own != step.own || all != step.all {
			t.Errorf("after %s: got %s, %s and %v", step.commands, own, all, err)
		}
	}
}
