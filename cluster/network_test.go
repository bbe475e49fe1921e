package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"

	"example.com/space/cluster/internal/hostnet"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func TestAnEngineInKindIsToldOnceOfOtherNetworks(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	told := make(chan engine.HostNetwork, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var network engine.HostNetwork
		_ = json.NewDecoder(r.Body).Decode(&network)
		told <- network
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	defer server.Close()
	h := newHome(t)
	check(h.RefreshNetworks(t.Context()))
	record, unlock, err := h.files.Claim(t.Context(), h.user, engine.ModeKind, func() {})
	check(err)
	record.APIURL, record.DataPlaneURL, record.StartedInBoot = server.URL, server.URL, "this one"
	check(h.files.Save(record))
	api, err := client.New(record.Connection())
	check(err)
	earlier := engine.HostNetwork{NoProxy: "a.test", LocalNetworks: []netip.Prefix{netip.MustParsePrefix("2001:db8:dead::/64")}}
	check(h.shareNetwork(t.Context(), api, record.Mode, earlier))
	<-told
	unlock()

	check(h.RefreshNetworks(t.Context()))
	check(h.RefreshNetworks(t.Context()))
	present, err := hostnet.LocalNetworks()
	check(err)
	if len(told) != 1 {
		t.Fatalf("the engine was told %d times", len(told))
	}
	if got := <-told; got.NoProxy != earlier.NoProxy || !slices.Equal(got.LocalNetworks, present) {
		t.Errorf("the engine was told %+v, and the host has %v", got, present)
	}
}
