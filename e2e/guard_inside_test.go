//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func (g *guard) anotherSandbox(t *testing.T) {
	server := h.Start(t, g.Command("exec", g.neighbour.ID, "--", "python3", "-uc", `
import socket
s = socket.create_server(("", 8000))
print("ready")
client, _ = s.accept()
print(client.recv(1000).split()[1].decode())
client.sendall(b"HTTP/1.0 200 OK\r\n\r\nneighbour")`))
	server.Expect("ready")
	theirs := g.rootIn(t, g.neighbour, `ip -4 -brief address show eth0 | grep -o '[0-9.]*/' | tr -d /`).OK()
	address, err := netip.ParseAddr(theirs)
	h.Check(t, err)

	// All guests have the same address, so this guest adds a route that sends packets for that address out of the VM.
	// It also tries the neighbouring addresses.
	site := g.net.Site("allowed")
	g.setPolicy(t, engine.NetworkOpen, netip.PrefixFrom(address, 24).Masked().String())
	attempts := g.root(t, `gateway=$(ip route show default | cut -d ' ' -f 3)
ip rule add pref 2 lookup local; ip rule del pref 0; ip rule add pref 1 ipproto tcp dport 8000 lookup 100
ip route add default via "$gateway" dev eth0 table 100
trap 'ip rule add pref 0 lookup local; ip rule del pref 1; ip rule del pref 2' EXIT
ip route get "$1" ipproto tcp dport 8000
for last in 1 2 3 5 6; do `+curl+`--connect-timeout 1 "http://${1%.*}.$last:8000/intruder" || true; done`, theirs).OK()
	h.Contains(t, attempts, "via", "[403]")
	h.Equal(t, "an attempt got an answer: "+attempts, strings.Contains(attempts, "[200]"), false)
	g.greets(t, site, curl+site.URL())
	h.Contains(t, g.rootIn(t, g.neighbour, curl+"http://"+theirs+":8000/owner").OK(), "neighbour[200]")
	server.Wait().Is(0, "ready\n/owner\n", "")

	// One sandbox's policy, and the address that it was given for a name, do not apply to another sandbox.
	private := g.net.Site("mine")
	g.allow(t, private.Name)
	mine := g.root(t, lookUp, private.Name).OK()
	for _, route := range []string{"", "--connect-to ::" + mine + ": "} {
		h.Contains(t, g.rootIn(t, g.neighbour, curl+route+private.URL()).OK(), "[403]")
	}
	g.untouched(t, private)
	g.greets(t, private, curl+private.URL())
}

// hostService listens on every address of the engine's host, and counts connections.
func hostService(t *testing.T) (port string, connections *atomic.Int32) {
	t.Helper()
	listener, err := net.Listen("tcp4", ":0")
	h.Check(t, err)
	connections = new(atomic.Int32)
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the host") }), ReadHeaderTimeout: h.Patience,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		},
	}}
	server.Start()
	t.Cleanup(server.Close)
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), connections
}

func (g *guard) hostByName(t *testing.T) {
	allowed, _ := hostService(t)
	other, connections := hostService(t)
	g.setPolicy(t, engine.NetworkOpen, engine.HostName+":"+allowed)
	h.Equal(t, "the allowed port", g.root(t, curl+"http://"+engine.HostName+":"+allowed).OK(), "the host[200]")
	g.refused(t, curl+"http://"+engine.HostName+":"+other, engine.HostName+":"+other)
	h.Equal(t, "connections to the other port", connections.Load(), 0)
}

func (g *guard) enginePorts(t *testing.T) {
	twin, _ := hostService(t)
	targets, twins := []string{}, []string{engine.HostName + ":" + twin}
	var rules []string
	if h.InKind() {
		targets = g.Cluster(t).Listeners()
	} else {
		loopback := g.net.Site("loopback")
		loopback.MoveTo(netip.MustParseAddr("127.0.0.1"))
		rules, twins = []string{"private:" + loopback.Name}, append(twins, loopback.Name+":"+twin)
		config := g.Config(t)
		for _, listener := range []string{config.APIURL, config.DataPlaneURL, h.Decode[map[string]string](t, g.Must(t, "env", "--json"))["E2B_API_URL"]} {
			location, err := url.Parse(listener)
			h.Check(t, err)
			targets = append(targets, engine.HostName+":"+location.Port(), loopback.Name+":"+location.Port())
		}
	}
	g.setPolicy(t, engine.NetworkOpen)
	for _, target := range targets {
		g.refused(t, curl+"http://"+target)
	}
	g.setPolicy(t, engine.NetworkOpen, append(append(rules, targets...), twins...)...)
	for _, target := range targets {
		g.refused(t, curl+"http://"+target, "the engine's own port")
	}
	for _, target := range twins {
		h.Equal(t, target, g.root(t, curl+"http://"+target).OK(), "the host[200]")
	}
}
