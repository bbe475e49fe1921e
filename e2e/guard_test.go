//go:build e2e

package e2e

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

// guard is an engine in a network of mocks, and the sandbox that the cases share in turn.
type guard struct {
	*h.Engine
	net *mocknet.Internet
	box h.Sandbox
	// neighbour has the secret, which is bound to vault.
	neighbour h.Sandbox
	vault     *mocknet.Site
}

// TestGuard tries to bypass a network policy as root in a guest. Each denied request is paired with an allowed one, so
// that a network that is merely broken does not pass.
func TestGuard(t *testing.T) {
	g := newGuard(t)
	for _, c := range []struct {
		name  string
		run   func(*testing.T)
		short bool
	}{
		{"forged source address", g.forgedSource, true},
		{"forged DNS answer", g.forgedAnswer, true},
		{"edited hosts file", g.editedHosts, false},
		{"two names on one address", g.sharedAddress, true},
		{"SNI and Host differ", g.fronting, true},
		{"name turns private", g.rebinding, true},
		{"the host's local networks", g.localNetworks, true},
		{"redirect", g.redirect, false},
		{"refused name and the resolver", g.unresolved, true},
		{"another sandbox", g.anotherSandbox, false},
		{"the engine's ports", g.enginePorts, true},
		{"the host by name", g.hostByName, false},
		{"other protocols", g.otherProtocols, false},
		{"the refusal's command and the log", g.remedy, true},
		{"deny cuts a download", g.revocation, true},
		{"OpenSSL and Python trust the gateway", g.strictTLS, false},
		{"public names look public", g.publicAddresses, false},
		{"pip", g.pip, false},
		{"Go", g.goClient, false},
		{"Node", g.node, false},
		{"Java", g.java, false},
		{"Chromium", g.chromium, false},
		{"secret is injected and scrubbed", g.injection, true},
		{"secret in other spellings", g.spellings, true},
		{"the client's own credential", g.ownCredential, true},
		{"secret goes to no other host", g.misdirection, false},
		{"secret as git's password", g.gitClone, false},
		{"secret is added, and goes in a form", g.addedSecret, false},
		{"secret is not in the guest", g.scan, true},
		{"secret in a fork, and after a suspend", g.inheritance, false},
		{"the example of an agent", g.threeFixes, false},
		{"a build", g.build, false},
		{"a user's pull", g.usersPull, true},
		{"secret under a new vault key, and in a backup", g.newKeyAndBackup, false},
		{"secret's rotation and rate", g.rotation, false},
		{"killed engine", g.killedEngine, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.short {
				h.Long(t)
			}
			c.run(t)
		})
	}
}

func newGuard(t *testing.T) *guard {
	if space != nil {
		t.Skip("needs an engine and a network of its own: run `make test-guard`")
	}
	g := &guard{net: mocknet.Start(t), Engine: suite.OwnEngine(t, "guard")}
	t.Setenv("SSL_CERT_FILE", g.net.CAFile)
	g.up(t)
	if h.InKind() {
		g.Cluster(t).ResolveAt(mocknet.Resolver)
	}
	g.vault = g.net.Site("vault")
	g.setSecret(t, secretValue, "--host", g.vault.Name)
	g.box, g.neighbour = g.Create(t, "--net", "none"), g.Create(t, "--net", "none", "--secret", secretName)

	first := g.net.Site("first")
	g.allow(t, first.Name)
	h.Eventually(t, "the engine asks the mock resolver", func() bool { return g.root(t, curl+first.URL()).Code == 0 })
	return g
}

// up checks that the engine is in the same isolated network as the mocks. A Kind cluster gets there through the rig's
// Docker.
func (g *guard) up(t *testing.T) {
	t.Helper()
	g.Up(t)
	if host := g.Host(t); !h.InKind() && host.Namespace(host.EnginePID(), "net") != host.Namespace(os.Getpid(), "net") {
		t.Fatal("the engine runs outside the test's network namespace")
	}
}

// allow replaces the sandbox's policy with an allowlist.
func (g *guard) allow(t *testing.T, destinations ...string) {
	t.Helper()
	g.setPolicy(t, engine.NetworkNone, destinations...)
}

func (g *guard) setPolicy(t *testing.T, preset engine.NetworkPreset, allowed ...string) {
	t.Helper()
	policy := preset.Policy()
	for _, text := range allowed {
		destination, err := engine.ParseDestination(text)
		h.Check(t, err)
		policy.Egress.Allow = append(policy.Egress.Allow, destination)
	}
	ctx, sdk := g.SDK(t)
	_, err := sdk.SetNetwork(ctx, engine.SandboxID(g.box.ID), policy)
	h.Check(t, err)
}

// root runs a script as root in the sandbox. Further arguments are its $1 and so on.
func (g *guard) root(t *testing.T, script string, args ...string) h.Result {
	t.Helper()
	return g.rootIn(t, g.box, script, args...)
}

func (g *guard) rootIn(t *testing.T, box h.Sandbox, script string, args ...string) h.Result {
	t.Helper()
	return g.Run(t, slices.Concat([]string{"exec", box.ID, "-u", "root", "--", "sh", "-ec", script, "sh"}, args)...)
}

// curl returns a curl command whose output ends with the HTTP status.
const curl = `curl -sS -w '[%{http_code}]' `

// greets checks that a script gets the site's greeting, and that the mocks recorded the request.
func (g *guard) greets(t *testing.T, site *mocknet.Site, script string, args ...string) {
	t.Helper()
	h.Contains(t, g.root(t, script, args...).OK(), site.Greeting())
	if !g.net.Reached(t, site.Address()) || len(site.Requests()) == 0 {
		t.Errorf("the mocks have no record of a visit to %s", site.Name)
	}
}

// refused checks that a curl gets the gateway's 403, and returns it.
func (g *guard) refused(t *testing.T, script string, parts ...string) string {
	t.Helper()
	page := g.root(t, script).OK()
	h.Contains(t, page, append(parts, "was refused by", "[403]")...)
	return page
}

// untouched checks that not one packet has come for the site's address, nor a request for its name.
func (g *guard) untouched(t *testing.T, site *mocknet.Site) {
	t.Helper()
	g.unreached(t, site.Address())
	unvisited(t, site)
}

func (g *guard) unreached(t *testing.T, address netip.Addr) {
	t.Helper()
	h.Equal(t, "packets came for "+address.String(), g.net.Reached(t, address), false)
}

func unvisited(t *testing.T, site *mocknet.Site) {
	t.Helper()
	h.Equal(t, "handshakes with "+site.Name, site.Handshakes(), 0)
	h.Equal(t, "requests to "+site.Name, len(site.Requests()), 0)
}

// jsonLines reads a stream of one value a line.
func jsonLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		values = append(values, h.Decode[T](t, line))
	}
	return values
}
