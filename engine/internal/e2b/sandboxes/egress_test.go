package sandboxes

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/policy"
)

func TestAllowWinsInTheTranslatedPolicy(t *testing.T) {
	// Addresses are close together, so that ranges nest. They are only judged, never dialed.
	address := rapid.Map(rapid.Byte(), func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{203, 0, 113, last}) })
	ranges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
		return netip.PrefixFrom(address.Draw(t, "address"), rapid.SampledFrom([]int{32, 31, 29, 27, 26, 25, 24, 8, 1, 0}).Draw(t, "bits"))
	}), 0, 5)
	texts := func(prefixes []netip.Prefix) (all []string) {
		for _, prefix := range prefixes {
			if prefix.IsSingleIP() {
				all = append(all, prefix.Addr().String())
			} else {
				all = append(all, prefix.String())
			}
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		allow, deny, internet := ranges.Draw(t, "allow"), ranges.Draw(t, "deny"), rapid.Bool().Draw(t, "internet")
		asked := edge.Egress{Allow: texts(allow), Deny: texts(deny), Internet: &internet}
		translated, err := policyOf(asked)
		if err != nil {
			t.Fatal(err)
		}
		if got := egressOf(translated, asked); !reflect.DeepEqual(got, asked) {
			t.Fatalf("reported as %+v", got)
		}
		compiled, err := policy.Compile(translated, nil)
		if err != nil {
			t.Fatal(err)
		}
		probes := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("198.51.100.1")}
		for last := range 256 {
			probes = append(probes, netip.AddrFrom4([4]byte{203, 0, 113, byte(last)}))
		}
		for _, probe := range probes {
			has := func(prefix netip.Prefix) bool { return prefix.Contains(probe) }
			target := policy.Target{Host: policy.Host{Address: probe}, Port: 443}
			verdict, _ := compiled.Connection(target)
			want := slices.ContainsFunc(allow, has) || internet && !slices.ContainsFunc(deny, has)
			if got := verdict.Allowed && compiled.Address(target, probe, netip.Prefix{}).Allowed; got != want {
				t.Fatalf("%s is allowed: %t, under %+v", probe, got, translated)
			}
		}
	})
}

func TestListsThatCannotBeTranslatedAreRefused(t *testing.T) {
	all := []string{"0.0.0.0/0"}
	for want, egress := range map[string]edge.Egress{
		"needs 0.0.0.0/0":     {Allow: []string{"example.com"}, Deny: []string{"192.0.2.0/24"}},
		"not the name":        {Deny: []string{"example.com"}},
		"* in allowOut":       {Allow: []string{"*"}, Deny: all},
		"private:example.com": {Allow: []string{"private:example.com"}, Deny: all},
		"192.0.2.0/33":        {Deny: []string{"192.0.2.0/33"}},
		"allowOut: ":          {Allow: []string{""}},
	} {
		_, err := policyOf(egress)
		if engine.CodeOf(err) != engine.CodeInvalidRequest || !strings.Contains(err.Error(), want) {
			t.Fatalf("%+v gave %v, want a refusal with %q", egress, err, want)
		}
	}
}

func TestAPolicyFromElsewhereIsReportedAsItIs(t *testing.T) {
	inForce := engine.NetworkNone.Policy()
	inForce.Egress.Allow = []engine.Destination{{Domain: "example.com"}}
	want := edge.Egress{Allow: []string{"example.com"}, Deny: []string{"0.0.0.0/0"}}
	if got := egressOf(inForce, edge.Egress{Internet: new(true)}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
