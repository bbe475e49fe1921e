package kind

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSubnetsAvoidTheHostsRoutesAndEachOther(t *testing.T) {
	route := rapid.Custom(func(t *rapid.T) netip.Prefix {
		near := netip.MustParseAddr(rapid.SampledFrom([]string{"10.244.3.0", "10.96.0.0", "10.245.0.9", "10.255.255.0",
			"172.31.0.0", "192.168.1.0"}).Draw(t, "near"))
		return netip.PrefixFrom(near, rapid.IntRange(8, 32).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		taken := rapid.SliceOfN(route, 0, 12).Draw(t, "routes")
		chosen, err := chooseSubnets(taken)
		if err != nil {
			t.Fatal(err)
		}
		for _, subnet := range []netip.Prefix{chosen.nodes, chosen.pods, chosen.services} {
			if !subnet.IsValid() || subnet != subnet.Masked() || slices.ContainsFunc(taken, subnet.Overlaps) {
				t.Fatalf("%v is not free among %v", subnet, taken)
			}
			taken = append(taken, subnet)
		}
	})
}

func TestNoSubnetIsLeft(t *testing.T) {
	var taken []netip.Prefix
	for _, text := range privateRanges {
		taken = append(taken, netip.MustParsePrefix(text))
	}
	if chosen, err := chooseSubnets(taken); err == nil {
		t.Errorf("chose %v", chosen)
	}
}

func TestATakenPortGivesWay(t *testing.T) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	taken := listener.Addr().(*net.TCPAddr).Port
	chosen, err := choosePorts(loopbackURL(taken), loopbackURL(taken), loopbackURL(taken))
	if err != nil || chosen.api == taken || chosen.dataPlane == taken || chosen.e2b == taken || chosen.api == chosen.dataPlane {
		t.Errorf("beside %d: %+v, %v", taken, chosen, err)
	}
}
