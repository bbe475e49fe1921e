package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

func TestEachNameKeepsAnAddressOfItsOwn(t *testing.T) {
	r := newRig(t, "open")
	a, b := must(r.lookup("a.test")), must(r.lookup("b.test"))
	r.gate.Close()
	r.open()
	if again := must(r.lookup("B.Test")); a == b || again != b || !publicRange.Contains(a) || must(r.lookup("c.test")) == a {
		t.Fatalf("got %v and %v, and then %v", a, b, again)
	}
	r.serve(0, hello)
	r.expect(r.client(1), get("http://"+a.String(), "Host", "a.test"), http.StatusOK, "hello")
	r.expect(r.client(1), get("http://198.18.9.9"), http.StatusForbidden, "not assigned to any name")
	r.expect(r.client(1), get("http://29.198.9.9"), http.StatusForbidden, "not assigned to any name")
}

func TestOnlyAPrivateNameLooksPrivate(t *testing.T) {
	r := newRig(t, "a.test", "private:lan.test")
	r.zone.Store("lan.test", "10.0.0.7")
	for name, public := range map[string]bool{"a.test": true, "denied.test": true, "lan.test": false, engine.HostName: false} {
		if address := must(r.lookup(name)); policy.IsPublic(address) != public {
			t.Errorf("%s has the address %s", name, address)
		}
	}
	before := must(r.lookup("lan.test"))
	r.zone.Store("lan.test", sharedAddress)
	r.serve(0, hello)
	for _, address := range []netip.Addr{before, must(r.lookup("lan.test"))} {
		r.expect(r.client(1), get("http://"+address.String(), "Host", "lan.test"), http.StatusOK, "hello")
	}
}

func TestDNSOverTCP(t *testing.T) {
	r := newRig(t)
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return r.connect("192.0.2.1:53"), nil }}
	if got := must(resolver.LookupNetIP(t.Context(), "ip", "a.test.")); len(got) != 1 || got[0].Unmap() != must(r.lookup("a.test")) {
		t.Fatal(got)
	}
	r.expectOnly(&r.dialed)
}

func TestARefusedNameReachesNoResolver(t *testing.T) {
	for _, words := range [][]string{{}, {"a.test"}, {"open", "!b.test"}, {"*.test", "!b.test"}} {
		r := newRig(t, words...)
		r.expect(r.client(1), get("https://b.test"), http.StatusForbidden, "space net allow box 'b.test'")
		r.expectOnly(&r.resolved)
		r.expectOnly(&r.dialed)
	}
}

func TestAMissingNameLooksMissing(t *testing.T) {
	r := newRig(t, "open")
	r.zone.Store("typo.test", "")
	_, err := r.lookup("typo.test")
	if lookup, ok := errors.AsType[*net.DNSError](err); !ok || !lookup.IsNotFound {
		t.Fatal(err)
	}
}

func TestMalformedQueriesDoNoHarm(t *testing.T) {
	r := newRig(t)
	conn := must(net.Dial("udp", r.config.DNS.LocalAddr().String()))
	defer conn.Close()
	for size := range 2 * maxLookups {
		must(conn.Write(make([]byte, size)))
	}
	if _, err := r.lookup("a.test"); err != nil {
		t.Fatal(err)
	}
}

func TestNamesAreBoundedAndSurviveATornFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "names")
	check(os.WriteFile(file, []byte("198.18.255.254 first.test\n198.18.255.255 to"), 0o600))
	n := must(openNames(file))
	first := must(n.addressOf("first.test", privateRange))
	for i := range 2*maxNames + 10 {
		within := []netip.Prefix{publicRange, privateRange}[i%2]
		if address := must(n.addressOf(fmt.Sprintf("n%d.test", i), within)); !within.Contains(address) {
			t.Fatal(address)
		}
	}
	reopened, lines := must(openNames(file)), strings.Count(string(must(os.ReadFile(file))), "\n")
	if _, known := reopened.nameOf(first); known || len(reopened.names) != maxNames || len(n.addresses) != maxNames || lines > 2*maxNames {
		t.Fatalf("%d names in %d lines; the first is known: %v", len(reopened.names), lines, known)
	}
	for name, address := range n.addresses {
		if reopened.addresses[name] != address {
			t.Fatalf("%v moved", name)
		}
	}
}
