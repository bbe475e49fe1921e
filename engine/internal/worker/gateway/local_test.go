package gateway

import (
	"net/http"
	"net/netip"
	"testing"

	"example.com/space/engine/lib/onlink"
)

func TestLocalNetworksAreRefusedFromWhenTheyAppear(t *testing.T) {
	lan, single := []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}, []netip.Prefix{netip.MustParsePrefix(sharedAddress + "/32")}
	for name, join := range map[string]func(*rig){
		"a link":          func(r *rig) { r.local.Store(&onlink.Networks{Links: lan}) },
		"its own address": func(r *rig) { r.local.Store(&onlink.Networks{Own: single}) },
		"a node's link":   func(r *rig) { r.node.Store(&onlink.Networks{Links: lan}) },
		"the user's host": func(r *rig) { r.egress.LocalNetworks = single; check(r.gateway.Configure(r.egress)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "open", "private:nas.test")
			r.serve(0, hello)
			r.expect(r.client(1), get("https://router.test"), http.StatusOK, "hello")
			join(r)
			r.expect(r.client(1), get("https://router.test"), http.StatusForbidden, "'private:router.test'")
			r.expect(r.client(1), get("http://"+sharedAddress), http.StatusForbidden, "of its local network")
			r.expect(r.client(1), get("https://nas.test"), http.StatusOK, "hello")
			r.expectOnly(&r.served, "router.test/", "nas.test/")
		})
	}
}

func TestNamesPassBehindAProxyThatInventsTheirAddresses(t *testing.T) {
	const invented, proxyItself = "198.19.0.7", "198.19.0.1"
	r := newRig(t, "open")
	r.serve(0, hello)
	mock, _ := r.routes.Load(sharedAddress + ":443")
	r.routes.Store(invented+":443", mock)
	r.zone.Store("site.test", invented)
	r.zone.Store("controller.test", proxyItself)
	r.zone.Store("nas.test", "192.168.1.2")
	r.local.Store(&onlink.Networks{
		Own: []netip.Prefix{netip.MustParsePrefix(proxyItself + "/32")}, Links: []netip.Prefix{netip.MustParsePrefix("198.19.0.0/16")},
	})
	r.expect(r.client(1), get("https://site.test"), http.StatusForbidden, "'private:site.test'")

	r.zone.Store(publicName, "198.19.0.8")
	r.expect(r.client(1), get("https://site.test"), http.StatusOK, "hello")
	for _, refused := range []string{"https://controller.test", "https://nas.test", "http://" + invented} {
		r.expect(r.client(1), get(refused), http.StatusForbidden, "refused by the gateway")
	}
	r.expectOnly(&r.served, "site.test/")
}
