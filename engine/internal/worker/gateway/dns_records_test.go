package gateway

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
)

var longText = strings.Repeat("0123456789", 150)

func (r *rig) LookupMX(_ context.Context, name string) ([]*net.MX, error) {
	r.resolved.add(name)
	return []*net.MX{{Host: "mail." + name, Pref: 10}}, nil
}

func (r *rig) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	r.resolved.add(name)
	return name, []*net.SRV{{Target: "node.a.test.", Port: 27017, Priority: 1, Weight: 2}}, nil
}

func (r *rig) LookupTXT(_ context.Context, name string) ([]string, error) {
	r.resolved.add(name)
	return []string{"v=spf1 -all", longText}, nil
}

func (r *rig) guestResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(_ context.Context, network, _ string) (net.Conn, error) {
		if network == "tcp" {
			return r.connect("192.0.2.1:53"), nil
		}
		return net.Dial("udp", r.config.DNS.LocalAddr().String())
	}}
}

func TestAnAllowedNameHasItsRecords(t *testing.T) {
	for _, rule := range []string{"open", "a.test", "a.test:27017", "*.test"} {
		guest := newRig(t, rule).guestResolver()
		if got := must(guest.LookupMX(t.Context(), "a.test.")); len(got) != 1 || *got[0] != (net.MX{Host: "mail.a.test.", Pref: 10}) {
			t.Errorf("%s: MX %v", rule, got)
		}
		if got := must(guest.LookupTXT(t.Context(), "_dmarc.a.test.")); !slices.Equal(got, []string{"v=spf1 -all", longText}) {
			t.Errorf("%s: TXT %q", rule, got)
		}
		_, got, err := guest.LookupSRV(t.Context(), "mongodb", "tcp", "a.test.")
		if err != nil || len(got) != 1 || *got[0] != (net.SRV{Target: "node.a.test.", Port: 27017, Priority: 1, Weight: 2}) {
			t.Errorf("%s: SRV %v, %v", rule, got, err)
		}
	}
}

func TestTheRecordsOfARefusedNameReachNoResolver(t *testing.T) {
	for name, words := range map[string][]string{
		"b.test.": {"a.test"}, "data.a.test.": {"a.test"}, "_data.a.test.": {"a.test"}, "_more-than-a-service-name._tcp.a.test.": {"a.test"},
		"_sip._udp.b.test.": {"open", "!b.test"}, "_sip._tcp.b.test.": {"b.test", "!*.b.test"}, "a.test.": {},
	} {
		r := newRig(t, words...)
		if got, err := r.guestResolver().LookupTXT(t.Context(), name); !isNotFound(err) || len(r.decisions.all()) == 0 {
			t.Errorf("%s under %q: got %q, %v, and the log has %v", name, words, got, err, r.decisions.all())
		}
		r.expectOnly(&r.resolved)
	}
}

func TestAPrivateNamesRecordsNeedAPrivateRule(t *testing.T) {
	for rule, want := range map[string]bool{"open": false, "lan.test": false, "private:lan.test": true} {
		r := newRig(t, rule)
		r.zone.Store("lan.test", "10.0.0.7")
		if _, got, err := r.guestResolver().LookupSRV(t.Context(), "ldap", "tcp", "lan.test."); len(got) > 0 != want {
			t.Errorf("under %s: got %v, %v", rule, got, err)
		}
	}
}
