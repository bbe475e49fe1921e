package policy

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

// The world is small, so that rules and attempts often meet.
var (
	someNames     = []string{"a.test", "x.a.test", "xa.test", "xn--bcher-kva.test"}
	someAddresses = []string{"203.0.113.7", "10.0.0.1", "2001:db8::1"}
	someRanges    = []string{"203.0.113.0/24", "10.0.0.0/8", "0.0.0.0/0", "2001:db8::/32", "::ffff:10.0.0.9/120"}
	somePaths     = []string{"/org", "/org/repo/", "/24", "/2024/x"}
	someMethods   = []string{"GET", "POST"}
	somePorts     = []uint16{443, 22}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

func some[T any](t *rapid.T, from []T) []T {
	return append([]T(nil), rapid.SliceOfN(rapid.SampledFrom(from), 0, pick(t, 0, 0, 1, 2)).Draw(t, "some")...)
}

func drawRule(t *rapid.T) engine.Destination {
	d := pick(t, engine.Destination{Domain: pick(t, someNames...)}, engine.Destination{WildcardDomain: "*." + pick(t, "test", "a.test")},
		engine.Destination{IP: pick(t, someAddresses...)}, engine.Destination{CIDR: pick(t, someRanges...)})
	d.Ports, d.Methods, d.PathPrefixes = some(t, somePorts), some(t, someMethods), some(t, somePaths)
	return d
}

func drawAllowRule(t *rapid.T) engine.Destination {
	d := drawRule(t)
	d.Private = d.Domain != "" && pick(t, false, true)
	d.Passthrough = d.Methods == nil && d.PathPrefixes == nil && pick(t, false, true)
	return d
}

func drawPolicy(t *rapid.T) engine.NetworkPolicy {
	return source(pick(t, engine.NetworkOpen, engine.NetworkNone),
		rapid.SliceOfN(rapid.Custom(drawAllowRule), 0, 5).Draw(t, "allow"), rapid.SliceOfN(rapid.Custom(drawRule), 0, 2).Draw(t, "deny"))
}

// everyAttempt covers the world.
func everyAttempt() (all []attempt) {
	for _, address := range someAddresses {
		for _, host := range append([]string{address}, someNames...) {
			for _, port := range somePorts {
				for _, method := range someMethods {
					for _, path := range somePaths {
						all = append(all, attempt{at(host, port), netip.MustParseAddr(address), Request{Method: method, Path: path}})
					}
				}
			}
		}
	}
	return all
}

// covers is a second, plain reading of a rule.
func covers(d engine.Destination, a attempt) bool {
	host := a.target.Name != "" && (d.Domain == a.target.Name || d.WildcardDomain != "" && strings.HasSuffix(a.target.Name, d.WildcardDomain[1:]))
	if a.target.Name == "" || d.Methods == nil && d.PathPrefixes == nil {
		prefix, _ := netip.ParsePrefix(d.CIDR)
		host = host || d.IP == a.address.String() || prefix.Contains(a.address)
	}
	return host && (d.Ports == nil || slices.Contains(d.Ports, a.target.Port)) && (d.Methods == nil || slices.Contains(d.Methods, a.request.Method)) &&
		(d.PathPrefixes == nil || slices.ContainsFunc(d.PathPrefixes, func(p string) bool { return strings.HasPrefix(a.request.Path, p) }))
}

func TestDenyWins(t *testing.T) {
	attempts := everyAttempt()
	rapid.Check(t, func(t *rapid.T) {
		s, denied := drawPolicy(t), drawRule(t)
		s.Egress.Allow, s.Egress.Deny = append(s.Egress.Allow, denied), append(s.Egress.Deny, denied)
		secret, _, _ := CompileHosts(destinations(pick(t, someNames...)))
		p := must(Compile(s, nil, secret))
		for _, a := range attempts {
			if covers(denied, a) && a.passes(p) {
				t.Fatalf("%v let %v through", denied, a)
			}
		}
	})
}

func TestAnAllowlistDeniesWhatItDoesNotName(t *testing.T) {
	attempts := everyAttempt()
	rapid.Check(t, func(t *rapid.T) {
		allow := rapid.SliceOfN(rapid.Custom(drawAllowRule), 0, 2).Draw(t, "allow")
		s := must(Canonical(source(engine.NetworkNone, allow, nil)))
		p := must(Compile(s, []engine.Mirror{{URL: "https://a.test"}}))
		for _, a := range attempts {
			named := slices.ContainsFunc(s.Egress.Allow, func(d engine.Destination) bool { return covers(d, a) })
			if !named && a.passes(p) || len(allow) == 0 && p.MayResolve(a.target.Host) {
				t.Fatalf("%v got through", a)
			}
		}
	})
}

func TestAllowingNeverNarrows(t *testing.T) {
	attempts := everyAttempt()
	rapid.Check(t, func(t *rapid.T) {
		s, added := must(Canonical(drawPolicy(t))), drawAllowRule(t)
		before, after := must(Compile(s, nil)), must(Compile(must(Change(s, engine.ChangeNetwork{Allow: []engine.Destination{added}})), nil))
		for _, a := range attempts {
			// A rule that limits a private place takes that place out of what the open default covers.
			fenced := before.open && (added.Methods != nil || added.PathPrefixes != nil) &&
				(added.Domain == a.target.Name && added.Private || a.target.Name == "" && !IsPublic(a.address))
			if a.passes(before) && !a.passes(after) && !fenced {
				t.Fatalf("allowing %v stopped %v", added, a)
			}
		}
	})
}

func respell(t *rapid.T, host string) string {
	if address, err := netip.ParseAddr(host); err == nil && address.Is4() {
		return pick(t, "", "::ffff:", "::FFFF:", "64:ff9b::") + host
	} else if err == nil || host == "" {
		return strings.ToUpper(host)
	}
	host = strings.Replace(host, "xn--bcher-kva", pick(t, "xn--bcher-kva", "bücher", "bu\u0308cher"), 1)
	host = strings.Replace(host, "test", pick(t, "test", "ｔｅｓｔ"), 1)
	return pick(t, host, strings.ToUpper(host)) + pick(t, "", ".", "。")
}

func TestSpellingNeverChangesAVerdict(t *testing.T) {
	attempts := everyAttempt()
	rapid.Check(t, func(t *rapid.T) {
		s := drawPolicy(t)
		plain, canonical := must(Compile(s, nil)), must(Canonical(s))
		for _, list := range [][]engine.Destination{s.Egress.Allow, s.Egress.Deny} {
			for i, d := range list {
				list[i].IP, list[i].Domain, list[i].WildcardDomain = respell(t, d.IP), respell(t, d.Domain), respell(t, d.WildcardDomain)
			}
		}
		if got := must(Canonical(s)); !reflect.DeepEqual(got, canonical) {
			t.Fatalf("%v, want %v", got, canonical)
		}
		respelled := must(Compile(s, nil))
		for range 20 {
			a := pick(t, attempts...)
			b := attempt{at(respell(t, a.target.Host.String()), a.target.Port), netip.MustParseAddr(respell(t, a.address.String())), a.request}
			if a.target != b.target || a.passes(plain) != b.passes(respelled) {
				t.Fatalf("%v and %v differ", a, b)
			}
		}
	})
}

func TestWildcardsExcludeTheApex(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		label := rapid.StringMatching(`[a-z][a-z0-9]{0,8}`)
		apex, sub := label.Draw(t, "apex")+".test", label.Draw(t, "sub")
		p := must(Compile(source(engine.NetworkNone, destinations("*."+apex), nil), nil))
		for host, want := range map[string]bool{apex: false, sub + apex: false, apex + ".x" + sub: false, sub + "." + apex: true, "a." + sub + "." + apex: true} {
			if (attempt{at(host, 443), public, get}).passes(p) != want {
				t.Fatalf("%s: want %v", host, want)
			}
		}
	})
}

func TestCanonicalIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		once := must(Canonical(drawPolicy(t)))
		if twice := must(Canonical(once)); !reflect.DeepEqual(once, twice) {
			t.Fatalf("%v became %v", once, twice)
		}
	})
}

func TestAParsedHostParsesToItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`(xn--)?[a-cAßü0x.。:\x{ad}_-]{1,9}`)).Draw(t, "text")
		if host, err := ParseHost(text); err == nil {
			if again, err := ParseHost(host.String()); again != host {
				t.Fatalf("%q became %q: %v", host, again, err)
			}
		}
	})
}

func TestADestinationReadsBackFromItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawAllowRule(t)
		d.Methods, d.Ports, d.PathPrefixes = nil, d.Ports[:min(len(d.Ports), 1)], d.PathPrefixes[:min(len(d.PathPrefixes), 1)]
		if read, err := engine.ParseDestination(d.String()); err != nil || !reflect.DeepEqual(read, d) {
			t.Fatalf("%s read as %#v: %v", d, read, err)
		}
	})
}

func TestAURLsPathIsNoRangeLength(t *testing.T) {
	if d := destinations("http://192.0.2.1/24")[0]; d.IP != "192.0.2.1" || !slices.Equal(d.PathPrefixes, []string{"/24"}) {
		t.Errorf("%#v", d)
	}
}
