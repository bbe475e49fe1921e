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
