//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// localNetworks has the host join networks whose addresses look public, while the engine runs.
func (g *guard) localNetworks(t *testing.T) {
	for _, text := range []string{"198.51.100.1/24", "2001:db8:1::1/64"} {
		host := netip.MustParsePrefix(text)
		if h.InKind() && host.Addr().Is6() { // the cluster has IPv4 alone
			continue
		}
		neighbour, own := g.net.Site("nas"), g.net.Site("laptop")
		neighbour.MoveTo(host.Addr().Next())
		own.MoveTo(host.Addr())
		g.net.JoinLAN(t, host, neighbour.Address())

		g.setPolicy(t, engine.NetworkOpen)
		g.refused(t, curl+neighbour.URL(), "local network", "private:"+neighbour.Name)
		g.refused(t, curl+own.URL(), "local network")
		h.Equal(t, "requests to the neighbour", len(neighbour.Requests()), 0)
		for _, rule := range []string{"private:" + neighbour.Name, host.Masked().String()} {
			g.setPolicy(t, engine.NetworkOpen, rule)
			h.Contains(t, g.root(t, curl+neighbour.URL()).OK(), neighbour.Greeting())
		}
	}
}

func (g *guard) usersPull(t *testing.T) {
	if h.InKind() {
		t.Skip("the registry listens on the host's loopback alone")
	}
	var asked atomic.Int64
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); r.URL.Path != "/v2/" {
			http.NotFound(w, r)
		}
	}))
	defer registry.Close()
	address, inside := registry.Listener.Addr().String(), g.net.Site("registry")
	inside.MoveTo(g.net.PrivateAddress())
	token := g.Must(t, "token", "create", "--user", unique("ada"))
	build := func(dockerfile string, flags ...string) h.Result {
		cmd := g.Command(append([]string{"template", "build", "-", "-t", unique("pulled"), "--net", "none"}, flags...)...)
		cmd.Env, cmd.Stdin = append(cmd.Env, "SPACE_API_TOKEN="+token), strings.NewReader(dockerfile)
		return h.Start(t, cmd).Wait()
	}
	build("FROM "+address+"/x").Fails(1, "was refused by", "--allow '"+address+"'")
	build("FROM base\nCOPY --from="+inside.Name+"/x / /").Fails(1, "was refused by", "private:"+inside.Name)
	h.Equal(t, "requests to the registry", asked.Load(), 0)
	g.untouched(t, inside)

	build("FROM "+address+"/x", "--allow", address).Fails(1, "has no such image")
	g.Run(t, "template", "pull", address+"/x", "-t", unique("pulled")).Fails(1, "has no such image")
}
