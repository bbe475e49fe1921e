package policy

import (
	"reflect"
	"slices"
	"testing"

	"example.com/space/engine"
)

// A name that changed when it was read again would be checked as one host and dialed as another.
func FuzzHost(f *testing.F) {
	for _, seed := range []string{"A.Test.", "bücher.test", "xn--bcher-kva.test", "[::ffff:192.0.2.1]", "0x7f.1", "a。test", "fe80::1%eth0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseHost(text)
		if err != nil {
			return
		}
		if second, err := ParseHost(first.String()); err != nil || first != second || first.Address.IsValid() == (first.Name != "") {
			t.Fatalf("%q is %#v, which is %#v (%v)", text, first, second, err)
		}
	})
}

// What `space net` prints of a rule must mean that rule.
func FuzzDestination(f *testing.F) {
	for _, seed := range []string{"a.test", "*.a.test:443/v1", "https://a.test/x", "192.0.2.0/24:22", "[2001:db8::1]/1", "private:passthrough:db.test:5432"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := engine.ParseDestination(text)
		if err != nil {
			return
		}
		egress := engine.Egress{DefaultAction: engine.NetworkDeny, Allow: []engine.Destination{first}}
		stored, err := Canonical(engine.NetworkPolicy{Version: engine.NetworkPolicyVersion, Egress: egress})
		if err != nil {
			return
		}
		if first = stored.Egress.Allow[0]; slices.Equal(first.PathPrefixes, []string{"/"}) {
			return // String does not promise that one.
		}
		if second, err := engine.ParseDestination(first.String()); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%q is %#v, printed as %q, which is %#v (%v)", text, first, first, second, err)
		}
	})
}
