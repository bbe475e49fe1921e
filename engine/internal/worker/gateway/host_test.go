package gateway

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/lib/onlink"
)

func (r *rig) setHostAddress(address string) {
	r.egress.HostAddress = address
	check(r.gateway.Configure(r.egress))
}

func (r *rig) puller(admin bool, words ...string) *http.Client {
	return &http.Client{Transport: must(r.gateway.Pulls(rules(words...), admin))}
}

func (r *rig) serveHello(address string) {
	go http.Serve(r.listen(address), http.HandlerFunc(hello)) //nolint:errcheck // it ends with the test
}

func (r *rig) expectError(err error, code engine.Code, part string) {
	r.Helper()
	if engine.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		r.Errorf("got %v, want %s with %q", err, code, part)
	}
}

// The rig's dialer leads only to its mocks, so these addresses are never reached.
func TestTheAdministratorsRegistriesMayBePrivateButNotTheEngineOrMetadata(t *testing.T) {
	r := newRig(t)
	registries := r.puller(true)
	r.zone.Store("inside.test", "10.1.2.3")
	r.zone.Store("link-local.test", "169.254.7.7")
	r.zone.Store("loop.test", "127.0.0.1")
	for url, reason := range map[string]string{
		"http://inside.test:7777/": "the engine's own", "http://link-local.test/": "link-local", "http://loop.test/": "own loopback",
	} {
		_, err := registries.Get(url)
		r.expectError(err, engine.CodeForbidden, reason)
	}
	r.expectOnly(&r.dialed)

	r.serve(0, hello)
	r.serveHello("10.1.2.3:5000")
	r.expect(registries, get("https://registry.test/v2/"), 200, "hello")
	r.expect(registries, get("http://inside.test:5000/v2/"), 200, "hello")
}

func TestAUsersPullsAreJudgedAsConnectionsAre(t *testing.T) {
	r := newRig(t)
	r.setHostAddress("127.0.0.1")
	r.local.Store(&onlink.Networks{Links: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}})
	for name, address := range map[string]string{"inside.test": "10.1.2.3", "loop.test": "127.0.0.1", "lan.test": "198.51.100.7"} {
		r.zone.Store(name, address)
		r.serveHello(address + ":5000")
	}
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, request.URL.Query().Get("to"), http.StatusFound)
	})
	for registry, remedy := range map[string]string{
		"127.0.0.1:5000": "127.0.0.1:5000", "[::ffff:127.0.0.1]:5000": "127.0.0.1:5000", "localhost:5000": engine.HostName + ":5000",
		engine.HostName + ":5000": engine.HostName + ":5000", "10.1.2.3:5000": "10.1.2.3:5000",
		"inside.test:5000": "private:inside.test:5000", "loop.test:5000": "private:loop.test:5000", "lan.test:5000": "private:lan.test:5000",
	} {
		for _, url := range []string{"http://" + registry, "https://registry.test/?to=http://" + registry} {
			before := len(r.dialed.all())
			_, err := r.puller(false).Get(url)
			r.expectError(err, engine.CodeForbidden, "--allow '"+remedy+"'")
			if dialed := r.dialed.all()[before:]; slices.ContainsFunc(dialed, func(address string) bool { return address != sharedAddress+":443" }) {
				t.Errorf("%s: it dialed %q", url, dialed)
			}
			r.expect(r.puller(false, remedy), get(url), http.StatusOK, "hello")
			r.expect(r.puller(true), get(url), http.StatusOK, "hello")
		}
	}
	_, err := r.puller(false, "10.0.0.0/8", "!10.1.2.3").Get("http://inside.test:5000")
	r.expectError(err, engine.CodeForbidden, "deny 10.1.2.3")
}

func TestLoopbackRegistryIsOnTheUsersHost(t *testing.T) {
	r := newRig(t)
	registries := r.puller(true)
	_, err := registries.Get("http://localhost:5000/")
	r.expectError(err, engine.CodeFailedPrecondition, "runs on a cluster")

	r.serveHello("127.0.0.1:5000")
	r.serveHello("172.30.0.1:5000")
	for _, host := range []string{"127.0.0.1", "172.30.0.1"} {
		r.setHostAddress(host)
		r.expect(registries, get("http://localhost:5000/"), 200, "hello")
		r.expect(registries, get("http://127.0.0.1:5000/"), 200, "hello")
	}
	r.expectOnly(&r.dialed, "127.0.0.1:5000", "127.0.0.1:5000", "172.30.0.1:5000", "172.30.0.1:5000")

	closed := r.listen("172.30.0.1:5001")
	check(closed.Close())
	_, err = registries.Get("http://localhost:5001/")
	r.expectError(err, engine.CodeServiceUnavailable, "nothing answers at 172.30.0.1:5001")
}

func TestOwnRequestsTakeTheHostsProxy(t *testing.T) {
	r := newRig(t)
	r.serve(0, hello)
	var asked journal[string]
	go http.Serve(r.listen("proxy.test:3128"), http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { //nolint:errcheck // it ends with the test
		if asked.add(request.Method + " " + request.RequestURI); request.Method != http.MethodConnect {
			hello(w, request)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer client.Close()
		upstream := must(r.dialMock(request.Context(), net.JoinHostPort(sharedAddress, "443")))
		defer upstream.Close()
		must(io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"))
		go io.Copy(upstream, client) //nolint:errcheck // it ends with either side
		_, _ = io.Copy(client, upstream)
	}))
	r.egress.HTTPProxy, r.egress.HTTPSProxy = "http://proxy.test:3128", "http://proxy.test:3128"
	check(r.gateway.Configure(r.egress))

	r.expect(r.puller(true), get("https://registry.test/v2/"), 200, "hello")
	reply := must(r.gateway.Fetch(t.Context(), rules("open"), "http://files.test/a"))
	defer reply.Body.Close()
	r.expectText(reply.Body, "hello")
	r.expectOnly(&asked, "CONNECT registry.test:443", "GET http://files.test/a")
}

func TestFetchJudgesEachRedirect(t *testing.T) {
	r := newRig(t)
	r.zone.Store("inside.test", "10.1.2.3")
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		if to := request.URL.Query().Get("to"); to != "" {
			http.Redirect(w, request, to, http.StatusFound)
			return
		}
		hello(w, request)
	})
	network := rules("files.test", "cdn.test", "inside.test", "!cdn.test/private")
	reply := must(r.gateway.Fetch(t.Context(), network, "https://files.test/?to=http://cdn.test/a"))
	defer reply.Body.Close()
	r.expectText(reply.Body, "hello")

	for to, says := range map[string]string{
		"https://other.test/": "--allow 'other.test'", "http://inside.test/": "--allow 'private:inside.test'", "http://cdn.test/private/a": "cdn.test/private",
	} {
		_, err := r.gateway.Fetch(t.Context(), network, "https://files.test/?to="+to)
		r.expectError(err, engine.CodeForbidden, says)
	}
	r.expectOnly(&r.served, "files.test/", "cdn.test/a", "files.test/", "files.test/", "files.test/")
	_, err := r.gateway.Fetch(t.Context(), network, "ftp://files.test/a")
	r.expectError(err, engine.CodeInvalidRequest, "not an http or https URL")
}

func TestBuildsGateSpeaksOfTheBuild(t *testing.T) {
	r := newRig(t, "secret api.test")
	r.gate.Close()
	r.config.Sandbox, r.config.Build = "", "bld_1"
	r.open()
	r.serve(0, hello)
	r.expect(r.client(1), get("https://api.test/"), 200, "hello")
	if uses := r.uses.all(); len(uses) != 1 || uses[0].Build != "bld_1" || uses[0].Sandbox != "" {
		t.Errorf("got the uses %+v, want one by the build", uses)
	}
	r.expect(r.client(1), get("https://other.test/"), 403, "build again with --allow 'other.test'")
}
