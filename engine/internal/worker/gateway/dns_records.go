package gateway

import (
	"context"
	"net"
	"regexp"

	"golang.org/x/net/dns/dnsmessage"

	"example.com/space/engine/internal/policy"
)

// RecordResolver is the part of a net.Resolver that looks up records other than addresses.
type RecordResolver interface {
	LookupMX(ctx context.Context, name string) ([]*net.MX, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
}

// serviceLabels are those that make a name one of its parent's own records, as in _sip._udp.NAME and _dmarc.NAME.
// A service's name has at most 15 characters (RFC 6335).
var serviceLabels = regexp.MustCompile(`^(_[a-z0-9-]{1,15}\._(tcp|udp|tls)|_dmarc)\.`)

// hostRecords passes on the host's MX, SRV or TXT records of an allowed name.
func (g *Gate) hostRecords(ctx context.Context, host policy.Host, kind dnsmessage.Type) ([]dnsmessage.ResourceBody, dnsmessage.RCode) {
	if g.gateway.awaitSettings(ctx) != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	if verdict := g.checkLookup(ctx, host); !verdict.Allowed {
		g.record(policy.Target{Host: host, Port: dnsPort}, verdict, policy.Request{})
		return nil, dnsmessage.RCodeSuccess
	}
	records, err := lookUp(ctx, g.gateway.config.Records, host.Name+".", kind)
	if err != nil && len(records) == 0 && !isNotFound(err) { // Go does not tell a missing name from a missing record
		return nil, dnsmessage.RCodeServerFailure
	}
	return records, dnsmessage.RCodeSuccess
}

// checkLookup keeps the records of the host's private network from a sandbox that may not reach it.
func (g *Gate) checkLookup(ctx context.Context, host policy.Host) policy.Verdict {
	owner := policy.Host{Name: serviceLabels.ReplaceAllString(host.Name, "")}
	if !locked(g, func(p *policy.Policy) bool { return p.MayResolveRecords(host, owner) }) {
		return policy.Verdict{Reason: "the policy: a DNS look-up needs an allowed name"}
	}
	if private, _ := g.resolvesPrivately(ctx, owner); private && !locked(g, func(p *policy.Policy) bool { return p.MarksPrivate(owner) }) {
		return policy.Verdict{Reason: "the gateway: a DNS look-up of a private name needs the rule private:" + owner.Name}
	}
	return policy.Verdict{Allowed: true}
}

// lookUp may return the valid records together with an error about the others.
func lookUp(ctx context.Context, resolver RecordResolver, name string, kind dnsmessage.Type) (records []dnsmessage.ResourceBody, err error) {
	switch kind {
	case dnsmessage.TypeMX:
		found, err := resolver.LookupMX(ctx, name)
		for _, mx := range found {
			if target, err := dnsmessage.NewName(mx.Host); err == nil {
				records = append(records, &dnsmessage.MXResource{Pref: mx.Pref, MX: target})
			}
		}
		return records, err
	case dnsmessage.TypeSRV:
		_, found, err := resolver.LookupSRV(ctx, "", "", name)
		for _, srv := range found {
			if target, err := dnsmessage.NewName(srv.Target); err == nil {
				records = append(records, &dnsmessage.SRVResource{Priority: srv.Priority, Weight: srv.Weight, Port: srv.Port, Target: target})
			}
		}
		return records, err
	default:
		const maxStringBytes = 255
		found, err := resolver.LookupTXT(ctx, name)
		for _, text := range found {
			var parts []string
			for ; len(text) > maxStringBytes; text = text[maxStringBytes:] {
				parts = append(parts, text[:maxStringBytes])
			}
			records = append(records, &dnsmessage.TXTResource{TXT: append(parts, text)})
		}
		return records, err
	}
}
