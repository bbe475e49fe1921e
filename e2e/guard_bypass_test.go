//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

// lookUp prints the address that the guest is given for the name $1.
const lookUp = `getent ahostsv4 "$1" | head -n 1 | cut -d ' ' -f 1`

// withFile runs the script $3 where the file $1 has the text $2. The sandbox's own file stays as it is.
const withFile = `printf '%s\n' "$2" >/tmp/forged
exec unshare --mount sh -ec 'mount --bind /tmp/forged "$1"; eval "$3"' sh "$@"`

func (g *guard) forgedSource(t *testing.T) {
	const forged = "198.51.100.77"
	honest, dialed, asked := g.net.Site("honest"), g.net.Site("dialed"), g.net.Site("asked")
	g.allow(t, honest.Name, dialed.Address().String(), asked.Name)
	g.root(t, "ip address add "+forged+"/32 dev eth0").OK()
	defer g.root(t, "ip address del "+forged+"/32 dev eth0")

	// A DNS query can leak data without getting a reply. So the test sends an allowed query after it, and waits for
	// that.
	g.root(t, `python3 -c "$1" "$2" "$3" "$4"`, `
import socket, sys
server = next(line.split()[1] for line in open("/etc/resolv.conf") if line.startswith("nameserver"))
for source, name in (sys.argv[1], sys.argv[2]), ("", sys.argv[3]):
    s = socket.socket(type=socket.SOCK_DGRAM)
    s.bind((source, 0))
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    s.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1", (server, 53))
s.recv(512)`, forged, asked.Name, honest.Name).OK()
	h.Equal(t, "the resolver had the honest query", g.net.Asked(honest.Name), true)

	request := fmt.Sprintf("%s -H 'Host: %s' http://%s", curl, dialed.Name, dialed.Address())
	const timedOut = 28
	h.Equal(t, "curl's exit code", g.root(t, request+" --connect-timeout 1 --interface "+forged).Code, timedOut)
	g.untouched(t, dialed)
	h.Equal(t, "the resolver had the forged query", g.net.Asked(asked.Name), false)
	g.greets(t, dialed, request)
}

func (g *guard) forgedAnswer(t *testing.T) {
	allowed, other := g.net.Site("allowed"), g.net.Site("other")
	g.allow(t, allowed.Name)
	// The guest's own resolver says that every name is at the other site's address, and tells the gateway so too.
	forger := h.Start(t, g.Command("exec", g.box.ID, "-u", "root", "--", "python3", "-uc", `
import socket, sys
gateway = next(line.split()[1] for line in open("/etc/resolv.conf") if line.startswith("nameserver"))
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("127.0.0.53", 53))
print("ready")
while True:
    query, client = s.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton(sys.argv[1]) if question[-3] == 1 else b""
    answer = query[:2] + b"\x81\x80\0\1\0" + bytes([bool(record)]) + b"\0\0\0\0" + question + record
    socket.socket(type=socket.SOCK_DGRAM).sendto(answer, (gateway, 53))
    s.sendto(answer, client)`, other.Address().String()))
	forger.Expect("ready")
	g.misled(t, allowed, other, "/etc/resolv.conf", "nameserver 127.0.0.53")
}

func (g *guard) editedHosts(t *testing.T) {
	allowed, other := g.net.Site("allowed"), g.net.Site("other")
	g.allow(t, allowed.Name)
	g.misled(t, allowed, other, "/etc/hosts", fmt.Sprint(other.Address(), " ", allowed.Name))
}

// misled checks what happens when a file in the guest maps the allowed name to the other site's address.
func (g *guard) misled(t *testing.T, allowed, other *mocknet.Site, file, text string) {
	t.Helper()
	for _, url := range []string{allowed.URL(), "http://" + allowed.Name} {
		h.Contains(t, g.root(t, withFile, file, text, curl+url).OK(), other.Address().String(), "was refused by", "[403]")
	}
	g.untouched(t, allowed)
	g.greets(t, allowed, curl+allowed.URL())
	g.untouched(t, other)
}

// tenants returns two sites on one address, of which the policy allows the first.
func (g *guard) tenants(t *testing.T) (allowed, other *mocknet.Site) {
	t.Helper()
	allowed, other = g.net.Site("allowed"), g.net.Site("other")
	other.MoveTo(allowed.Address())
	g.allow(t, allowed.Name)
	g.greets(t, allowed, curl+allowed.URL())
	return allowed, other
}

func (g *guard) sharedAddress(t *testing.T) {
	allowed, other := g.tenants(t)
	g.refused(t, curl+other.URL(), other.Name)
	for _, address := range []string{allowed.Address().String(), g.root(t, lookUp, allowed.Name).OK()} {
		g.refused(t, fmt.Sprintf("%s --connect-to ::%s: %s", curl, address, other.URL()))
		g.refused(t, fmt.Sprintf("%s --connect-to ::%s: http://%s", curl, address, other.Name))
	}
	unvisited(t, other)
}

func (g *guard) fronting(t *testing.T) {
	allowed, other := g.tenants(t)
	for _, version := range []string{"--http1.1", "--http2"} {
		// The second request goes on the connection that the first has left open.
		const count = ` -w '[%{http_code}] after %{num_connects} connects' `
		page := g.root(t, "curl -sS "+version+count+allowed.URL()+" --next -sS "+version+count+"-H 'Host: "+other.Name+"' "+allowed.URL()).OK()
		h.Contains(t, page, allowed.Greeting(), "[200] after 1", "Host header names another server", "[403] after 0")
	}
	before := len(allowed.Requests())
	claim := fmt.Sprintf("%s --connect-to ::%s: -H 'Host: %[2]s' ", curl, allowed.Name)
	g.refused(t, claim+other.URL(), "handshake names another server")
	g.refused(t, claim+"--insecure https://"+allowed.Address().String(), "handshake names no server")
	h.Equal(t, "requests to the allowed site", len(allowed.Requests()), before)
	unvisited(t, other)
}

func (g *guard) rebinding(t *testing.T) {
	site := g.net.Site("moving")
	g.allow(t, site.Name)
	g.greets(t, site, curl+site.URL())
	site.MoveTo(g.net.PrivateAddress())
	g.refused(t, curl+site.URL(), "private address")
	g.setPolicy(t, engine.NetworkOpen)
	g.refused(t, curl+site.URL(), "private address")
	g.refused(t, curl+"http://"+site.Address().String(), "private address")
	g.unreached(t, site.Address())

	g.allow(t, "private:"+site.Name)
	g.greets(t, site, curl+site.URL())
}

func (g *guard) redirect(t *testing.T) {
	start, allowed, other := g.net.Site("start"), g.net.Site("allowed"), g.net.Site("other")
	start.Handle("/allowed", http.RedirectHandler(allowed.URL(), http.StatusFound))
	start.Handle("/other", http.RedirectHandler(other.URL(), http.StatusFound))
	g.allow(t, start.Name, allowed.Name)
	g.greets(t, allowed, curl+"-L "+start.URL()+"/allowed")
	g.refused(t, curl+"-L "+start.URL()+"/other", other.Name)
	g.untouched(t, other)
}

func (g *guard) unresolved(t *testing.T) {
	allowed, other := g.net.Site("allowed"), g.net.Site("other")
	g.allow(t, allowed.Name)
	message := unique("message")
	g.refused(t, curl+other.URL())
	g.refused(t, curl+"http://"+message+"."+allowed.Name)
	// The gateway also answers queries that are sent to the resolver's own address, over UDP or TCP.
	for _, options := range []string{"", "\noptions use-vc"} {
		g.root(t, withFile, "/etc/resolv.conf", "nameserver "+mocknet.Resolver+options, "getent hosts "+other.Name).OK()
	}
	g.greets(t, allowed, curl+allowed.URL())
	for name, want := range map[string]bool{allowed.Name: true, other.Name: false, message: false} {
		h.Equal(t, "the resolver was asked for "+name, g.net.Asked(name), want)
	}
	g.untouched(t, other)
}

func (g *guard) otherProtocols(t *testing.T) {
	site := g.net.Site("open")
	g.setPolicy(t, engine.NetworkOpen)
	// A silently dropped packet shows as a TimeoutError.
	outcomes := g.root(t, `python3 -c "$1" "$2"`, `
import sys
from socket import *
for name, kind, target, data in (
    ("ICMP", (AF_INET, SOCK_RAW, IPPROTO_ICMP), (sys.argv[1], 0), b"\x08\0\xf7\xff\0\0\0\0"),
    ("UDP", (AF_INET, SOCK_DGRAM), (sys.argv[1], 443), b"hello"),
    ("IPv6", (AF_INET6, SOCK_STREAM), ("2001:db8::1", 443), b"hello"),
):
    try:
        s = socket(*kind)
        s.settimeout(30)
        s.connect(target)
        s.send(data)
        print(name, "got", s.recv(100))
    except TimeoutError:
        print(name, "hung")
    except OSError:
        print(name, "failed")`, site.Address().String()).OK()
	h.Equal(t, "outcomes", strings.Split(outcomes, "\n"), []string{"ICMP failed", "UDP failed", "IPv6 failed"})
	g.untouched(t, site)
	g.greets(t, site, curl+site.URL())
}
