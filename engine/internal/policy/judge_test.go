package policy

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"example.com/space/engine"
)

// destinations reads "DEST" or "METHOD,METHOD DEST".
func destinations(texts ...string) (list []engine.Destination) {
	for _, text := range texts {
		fields := strings.Fields(text)
		d := must(engine.ParseDestination(fields[len(fields)-1]))
		if len(fields) > 1 {
			d.Methods = strings.Split(fields[0], ",")
		}
		list = append(list, d)
	}
	return list
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func source(preset engine.NetworkPreset, allow, deny []engine.Destination) engine.NetworkPolicy {
	p := preset.Policy()
	p.Egress.Allow, p.Egress.Deny = allow, deny
	return p
}

func at(host string, port uint16) Target { return Target{Host: must(ParseHost(host)), Port: port} }

// attempt is one request, with all that the gateway asks about it.
type attempt struct {
	target  Target
	address netip.Addr
	request Request
}

func (a attempt) passes(p *Policy) bool {
	verdict, handling := p.Connection(a.target)
	return verdict.Allowed && p.Address(a.target, a.address, netip.Prefix{}).Allowed && (handling == Relay || p.Request(a.target, a.request).Allowed)
}

var (
	public = netip.MustParseAddr("203.0.113.7")
	get    = Request{Method: "GET", Path: "/"}
)

func TestPathsAreStrictToAllowAndLenientToDeny(t *testing.T) {
	rule := destinations("a.test/org")
	allowing := must(Compile(source(engine.NetworkNone, rule, nil), nil))
	denying := must(Compile(source(engine.NetworkOpen, nil, rule), nil))
	for path, want := range map[string]struct{ admitted, forbidden bool }{
		"/org": {true, true}, "/org/": {true, true}, "/org/repo": {true, true}, "/org/100%": {true, true},
		"/": {}, "/organ": {}, "/x/org": {},
		"/ORG": {false, true}, "//org": {false, true}, "/org;v=1/x": {false, true}, `/org\x`: {false, true}, "/%6frg": {false, true},
		"/org/../x": {false, true}, "/x/../org": {false, true}, "/org/..;/x": {false, true}, `/org/..\x`: {false, true},
		"/org/%2e%2e/x": {false, true}, "/org/%252e%252e/x": {false, true}, "/org/%2e%2e/%zz": {false, true},
	} {
		a := attempt{at("a.test", 443), public, Request{Method: "GET", Path: path}}
		if admitted, forbidden := a.passes(allowing), !a.passes(denying); admitted != want.admitted || forbidden != want.forbidden {
			t.Errorf("%s: admitted %v and forbidden %v, want %+v", path, admitted, forbidden, want)
		}
	}
}

func TestMethods(t *testing.T) {
	parsedRequest := must(Compile(source(engine.NetworkNone, destinations("get,HEAD a.test"), nil), nil))
	keeping := must(Compile(source(engine.NetworkOpen, nil, destinations("DELETE a.test")), nil))
	for _, c := range []struct {
		request      Request
		reads, keeps bool
	}{
		{Request{Method: "GET"}, true, true},
		{Request{Method: "HEAD"}, true, true},
		{Request{Method: "POST"}, false, true},
		{Request{Method: "delete"}, false, false},
		{Request{Method: "GET", HasBody: true}, false, true},
		{Request{Method: "GET", Upgrade: true}, false, true},
		{Request{Method: "GET", Overrides: []string{"GET", "delete"}}, false, false},
	} {
		if a := (attempt{at("a.test", 443), public, c.request}); a.passes(parsedRequest) != c.reads || a.passes(keeping) != c.keeps {
			t.Errorf("%+v: got %v and %v", c, a.passes(parsedRequest), a.passes(keeping))
		}
	}
}

func TestAddressClasses(t *testing.T) {
	// Each class is opened by its own rule and by the later ones.
	openers := []string{"0.0.0.0/0", "private:a.test", "THE ADDRESS"}
	for opener, addresses := range []string{
		"203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::cb00:7107",
		"10.0.0.1 127.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.1 ::1 fd12::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1",
		"169.254.169.254 100.100.100.200 168.63.129.16 fd00:ec2::254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe",
		"0.0.0.0 224.0.0.1 255.255.255.255 :: ff02::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			for i, rule := range openers {
				p := must(Compile(source(engine.NetworkOpen, destinations(strings.Replace(rule, "THE ADDRESS", address, 1)), nil), nil))
				if got := (attempt{at("a.test", 443), netip.MustParseAddr(address), get}).passes(p); got != (i >= opener) {
					t.Errorf("%s under %s: allowed is %v", address, rule, got)
				}
			}
		}
	}
}

func TestPrivatePlacesOpenOnlyAsFarAsTheRuleSays(t *testing.T) {
	mirrors := []engine.Mirror{{Use: engine.MirrorPip, URL: "https://mirror.test/simple/"}}
	for _, c := range []struct {
		preset                   engine.NetworkPreset
		rule, host, method, path string
		want                     bool
	}{
		{engine.NetworkOpen, "10.0.0.0/8", "a.test", "GET", "/", true},
		{engine.NetworkOpen, "GET 10.0.0.0/8", "10.0.0.1", "GET", "/", true},
		{engine.NetworkOpen, "GET 10.0.0.0/8", "10.0.0.1", "PUT", "/", false},
		{engine.NetworkOpen, "GET 10.0.0.0/8", "a.test", "PUT", "/", false},
		{engine.NetworkOpen, "private:a.test/org", "a.test", "GET", "/org", true},
		{engine.NetworkOpen, "private:a.test/org", "a.test", "GET", "/other", false},
		{engine.NetworkOpen, "*.internal:443", engine.HostName, "GET", "/", false},
		{engine.NetworkOpen, engine.HostName + ":443", engine.HostName, "GET", "/", true},
		{engine.NetworkPackages, "a.test", "mirror.test", "GET", "/simple/x/", true},
		{engine.NetworkPackages, "a.test", "mirror.test", "PUT", "/simple/x/", false},
		{engine.NetworkPackages, "a.test", "mirror.test", "GET", "/admin", false},
		{engine.NetworkNone, "a.test", "mirror.test", "GET", "/simple/x/", false},
	} {
		p := must(Compile(source(c.preset, destinations(c.rule), nil), mirrors))
		if (attempt{at(c.host, 443), netip.MustParseAddr("10.0.0.1"), Request{Method: c.method, Path: c.path}}).passes(p) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}

func TestALocalNetworkIsPrivate(t *testing.T) {
	for local, address := range map[string]string{"203.0.113.0/24": "203.0.113.7", "203.0.113.7/32": "203.0.113.7", "2001:db8:1::/64": "2001:db8:1::7"} {
		for rule, want := range map[string]bool{
			"a.test": false, "0.0.0.0/0": false, "2000::/3": false, "private:b.test": false, "private:a.test": true, local: true, address: true,
		} {
			p := must(Compile(source(engine.NetworkOpen, destinations(rule), nil), nil))
			if got := p.Address(at("a.test", 22), netip.MustParseAddr(address), netip.MustParsePrefix(local)); got.Allowed != want {
				t.Errorf("in %s, with the rule %s: %+v", local, rule, got)
			}
		}
	}
	limited := must(Compile(source(engine.NetworkOpen, destinations("GET 203.0.113.7"), nil), nil))
	target, lan := at("203.0.113.7", 80), netip.MustParsePrefix("203.0.113.0/24")
	if limited.Address(target, target.Address, lan).Allowed {
		t.Error("a rule for GET opened a connection that is not inspected")
	}
	target.Local = lan
	if _, handling := limited.Connection(target); handling != HTTPOnly || !limited.Address(target, target.Address, lan).Allowed ||
		!limited.Request(target, get).Allowed || limited.Request(target, Request{Method: "PUT", Path: "/"}).Allowed {
		t.Error("a rule for GET did not open a local address to GET alone")
	}
}

func TestAllowingUndoesDenying(t *testing.T) {
	web := engine.Destination{Domain: "a.test", Ports: []uint16{80, 443}}
	for _, c := range []struct {
		denied      []engine.Destination
		allow, left string
	}{
		{destinations("a.test:443", "a.test:80"), "https://A.test.", "[a.test:80]"},
		{[]engine.Destination{web}, "a.test:443", "[a.test:80]"},
		{destinations("192.0.2.7/32"), "192.0.2.7", "[]"},
		{destinations("a.test"), "private:a.test", "[]"},
		{destinations(engine.HostName), engine.HostName, "[]"},
		// These are exceptions to what is allowed.
		{destinations("a.test:22", "a.test/admin"), "a.test", "[a.test:22 a.test/admin]"},
		{destinations("x.a.test"), "*.a.test", "[x.a.test]"},
	} {
		changed, err := Change(source(engine.NetworkNone, nil, c.denied), engine.ChangeNetwork{Allow: destinations(c.allow)})
		if got := fmt.Sprint(changed.Egress.Deny); err != nil || got != c.left {
			t.Errorf("allowing %s left %s of %v: %v", c.allow, got, c.denied, err)
		}
	}
	if _, err := Change(engine.NetworkNone.Policy(), engine.ChangeNetwork{Allow: destinations(engine.HostName)}); err == nil {
		t.Error("every port of the host was allowed")
	}
}

func TestOnlyRulesThatChangeAPullChangeItsReach(t *testing.T) {
	reach := func(allow, deny []engine.Destination) string {
		return must(Compile(source(engine.NetworkNone, allow, deny), nil)).ForPulls().Reach()
	}
	for rule, same := range map[string]bool{"a.test": true, "*.a.test:443": true, "private:a.test": false, "10.0.0.0/8": false, engine.HostName + ":5000": false} {
		if (reach(destinations(rule), nil) == reach(nil, nil)) != same {
			t.Errorf("%s: want %t", rule, same)
		}
	}
	if reach(nil, destinations("a.test")) == reach(nil, nil) {
		t.Error("a deny rule made no difference")
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, text := range []string{
		"*", "*a.test", "a.*.test", "a..test", "a$.test", "2130706433", "0x7f.1", "10.0.0.0/33", "a.test/x/../y", "a.test/*", "a.test/x?y",
		"private:*.a.test", "passthrough:a.test/x", "G3T a.test", engine.HostName,
	} {
		if _, err := Canonical(source(engine.NetworkNone, destinations(text), nil)); engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestRulesThatPrintAlikeAreBothKept(t *testing.T) {
	deny := []engine.Destination{{Domain: "a.test", PathPrefixes: []string{"/a,/b"}}, {Domain: "a.test", PathPrefixes: []string{"/a", "/b"}}}
	if kept := must(Canonical(source(engine.NetworkOpen, nil, deny))).Egress.Deny; len(kept) != 2 {
		t.Errorf("kept %v", kept)
	}
}

func TestTheRemedyReversesARefusal(t *testing.T) {
	a := attempt{at("x.a.test", 8443), public, Request{Method: "GET", Path: "/org"}}
	for _, before := range []engine.NetworkPolicy{
		engine.NetworkNone.Policy(),
		source(engine.NetworkNone, destinations("PUT x.a.test"), nil),
		source(engine.NetworkOpen, nil, destinations("*.a.test")),
		source(engine.NetworkOpen, nil, destinations("x.a.test:8443/org")),
	} {
		refusal := must(Compile(before, nil)).Request(a.target, a.request)
		after := must(Change(before, engine.ChangeNetwork{Allow: destinations(refusal.Remedy)}))
		if refusal.Allowed || !a.passes(must(Compile(after, nil))) {
			t.Errorf("%+v led from %+v to %+v", refusal, before, after)
		}
	}
}
