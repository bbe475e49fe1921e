package policy

import (
	"net/netip"

	"example.com/space/engine"
)

// Verdict is a decision and its reason. The reason for a refusal completes the sentence "HOST was refused by ...".
type Verdict struct {
	Allowed bool
	Reason  string
	// Remedy is a destination that `space net allow` would take to reverse a refusal, if there is one.
	Remedy string
	// ResolvesPrivately marks a name that is refused only because its address is private.
	ResolvesPrivately bool
}

// Handling says how closely the gateway must inspect an allowed connection.
type Handling uint8

// The handlings, from the strictest.
const (
	// HTTPOnly terminates TLS, checks every request, and refuses other protocols.
	HTTPOnly Handling = iota
	// HTTPOrBanner also relays a protocol whose server speaks first in text, such as SSH. No web server does,
	// so it cannot lead to another site on the same address. A rule opts in by naming a port other than 80 and 443.
	HTTPOrBanner
	// HTTPOrOpaque reads TLS and HTTP, to add secrets or apply a deny rule, and relays the rest.
	HTTPOrOpaque
	// Relay reads only the server name in the TLS hello or Host header, and only if ChecksClaim says so.
	Relay
)

const (
	openReason    = "the default policy, which allows the public internet"
	defaultReason = "the default policy: it is not on the allowlist"
)

func allowedBy(r rule) Verdict { return Verdict{Allowed: true, Reason: r.label} }

func deniedBy(r rule) Verdict {
	if len(r.Methods) > 0 || len(r.Ports) > 1 || len(r.PathPrefixes) > 1 {
		return Verdict{Reason: r.label}
	}
	return Verdict{Reason: r.label, Remedy: r.String()}
}

func (p *Policy) blocks(target Target) (rule, bool) {
	return p.deny.find(func(r rule) bool { return r.matches(target) && !r.limitsRequests() })
}

// allows says whether the rule lets a connection reach the target. The host is reached only by its exact name.
func (r rule) allows(target Target) bool {
	return r.matches(target) && (target.Name != engine.HostName || r.Domain != "" && len(r.Ports) > 0)
}

// openTo says whether the default covers the target. It does not lift the limits of a rule that opens a private one.
func (p *Policy) openTo(target Target) bool {
	_, limited := p.allow.find(func(r rule) bool {
		return r.limitsRequests() && r.matches(target) &&
			(r.Private || r.opens(target.Local) && (!IsPublic(target.Address) || target.Local.IsValid()))
	})
	return p.open && (target.Name != engine.HostName || p.private) && !limited
}

// opens says whether an address rule is narrow enough to open the private or local addresses that it matches.
func (r rule) opens(local netip.Prefix) bool {
	return meansPrivate(r.prefix) || inside(r.prefix, local)
}

// MayResolve reports whether a connection to some port of the name could be allowed. Others never reach a resolver.
func (p *Policy) MayResolve(host Host) bool { return p.MayResolveRecords(host, host) }

// MayResolveRecords is MayResolve for a name such as _sip._udp.example.com, whose records describe owner.
func (p *Policy) MayResolveRecords(host, owner Host) bool {
	matches := func(r rule) bool { return r.matchesHost(host) || r.matchesHost(owner) }
	_, denied := p.deny.find(func(r rule) bool { return matches(r) && len(r.Ports) == 0 && !r.limitsRequests() })
	_, allowed := p.allow.find(matches)
	return !denied && (allowed || p.open)
}

// MarksPrivate reports whether a rule allows the name even if it resolves to a private address.
func (p *Policy) MarksPrivate(host Host) bool {
	_, marked := p.allow.find(func(r rule) bool { return r.Private && r.matchesHost(host) })
	return marked
}

// Connection checks a connection before anything is resolved or dialed. Address must also allow it.
func (p *Policy) Connection(target Target) (Verdict, Handling) {
	if denied, found := p.blocks(target); found {
		return deniedBy(denied), HTTPOnly
	}
	verdict, handling := Verdict{Reason: defaultReason, Remedy: remedyFor(target)}, HTTPOnly
	if p.openTo(target) {
		verdict, handling = Verdict{Allowed: true, Reason: openReason}, Relay
	}
	for _, r := range p.allow {
		if r.allows(target) && (!verdict.Allowed || r.handling(target) > handling) {
			verdict, handling = allowedBy(r), r.handling(target)
		}
	}
	if _, found := p.secrets.matching(target); found {
		handling = min(handling, HTTPOrOpaque)
	}
	if _, found := p.deny.matching(target); found {
		handling = min(handling, HTTPOrBanner) // an odd request must not slip past a deny rule as another protocol
	}
	return verdict, handling
}

func (r rule) handling(target Target) Handling {
	switch {
	case r.limitsRequests():
		return HTTPOnly
	case r.Passthrough || r.prefix.IsValid() || r.Domain == engine.HostName: // these mean one machine, whatever it serves
		return Relay
	case len(r.Ports) > 0 && target.Port != 80 && target.Port != 443:
		return HTTPOrBanner
	default:
		return HTTPOnly
	}
}

func remedyFor(target Target) string {
	if target.Name != "" && target.Name != engine.HostName && (target.Port == 80 || target.Port == 443) {
		return target.Name
	}
	return target.String()
}

// Request checks one request on an inspected connection.
func (p *Policy) Request(target Target, asked Request) Verdict {
	request := &parsedRequest{Request: asked}
	if denied, found := p.deny.find(func(r rule) bool { return r.matches(target) && r.forbids(request) }); found {
		return deniedBy(denied)
	}
	if allowed, found := p.allow.find(func(r rule) bool { return r.allows(target) && r.admits(request) }); found {
		return allowedBy(allowed)
	}
	if p.openTo(target) {
		return Verdict{Allowed: true, Reason: openReason}
	}
	if limited, found := p.allow.find(func(r rule) bool { return r.allows(target) }); found {
		return Verdict{Reason: limited.label + ", which does not cover this method or path", Remedy: remedyFor(target)}
	}
	return Verdict{Reason: defaultReason, Remedy: remedyFor(target)}
}

// Address checks the address that an allowed target resolved to. If the address is the host's own, or on one of its
// links, local is the network that holds it, which then counts as private. Otherwise local is the zero value.
func (p *Policy) Address(target Target, address netip.Addr, local netip.Prefix) Verdict {
	at := Target{Host: Host{Address: Normalize(address)}, Port: target.Port}
	if denied, found := p.blocks(at); found {
		return deniedBy(denied)
	}
	_, isMirror := p.mirrors.matching(target)
	_, markedPrivate := p.allow.find(func(r rule) bool { return r.Private && r.matches(target) })
	// Requests to a name are checked by that name, so they would escape an address rule's limits. So would those on a
	// connection that was relayed uninspected before its address became local.
	limitsHold := target.Name == "" && target.Local == local
	opens := func(r rule) bool { return r.matches(at) && (limitsHold || !r.limitsRequests()) }
	_, rangeOpened := p.allow.find(func(r rule) bool { return opens(r) && r.opens(local) })
	_, addressOpened := p.allow.find(func(r rule) bool { return opens(r) && r.prefix.IsSingleIP() })
	switch {
	case within(unreachable, at.Address):
		return Verdict{Reason: "the gateway: " + at.Host.String() + " is not a host's address"}
	case within(metadata, at.Address) && !addressOpened:
		return Verdict{Reason: "the gateway: " + at.Host.String() + " is a link-local or metadata address"}
	case IsPublic(at.Address) && !local.IsValid(), target.Name == engine.HostName, isMirror, markedPrivate, rangeOpened, addressOpened,
		p.private && (IsPublic(at.Address) || IsPrivate(at.Address)):
		return Verdict{Allowed: true}
	}
	what := "a private address"
	if IsPublic(at.Address) {
		what = "an address of the host or of its local network"
	}
	if target.Name != "" {
		return Verdict{Reason: "the gateway: it resolves to " + what, Remedy: "private:" + remedyFor(target), ResolvesPrivately: true}
	}
	return Verdict{Reason: "the gateway: it is " + what, Remedy: target.String()}
}

// ChecksClaim reports whether Claim needs the server name in a relayed connection's TLS hello or Host header.
func (p *Policy) ChecksClaim(target Target) bool {
	_, deniesNames := p.deny.find(func(r rule) bool { return !r.prefix.IsValid() })
	return deniesNames || !p.open && target.Name != "" && target.Name != engine.HostName
}

// Claim checks the server name that a relayed connection starts with. It stops only ordinary clients, since the rest is
// not inspected.
func (p *Policy) Claim(target Target, claimed Host) Verdict {
	if claimed == target.Host {
		return Verdict{Allowed: true}
	}
	if denied, found := p.deny.matching(Target{Host: claimed, Port: target.Port}); found {
		return deniedBy(denied)
	}
	if !p.open && target.Name != "" && target.Name != engine.HostName {
		return Verdict{Reason: "the gateway: the client asked for another name, " + claimed.String()}
	}
	return Verdict{Allowed: true}
}
