package engine

import (
	"net/netip"
	"strings"
)

// NetworkAction is what a policy does with a connection.
type NetworkAction string

// The network actions.
const (
	NetworkAllow NetworkAction = "allow"
	NetworkDeny  NetworkAction = "deny"
)

// NetworkPolicyVersion is the only version of NetworkPolicy.
const NetworkPolicyVersion = "v1"

// NetworkPolicy says where a sandbox may connect.
type NetworkPolicy struct {
	Version string `json:"version"`
	Egress  Egress `json:"egress"`
}

// Egress is the rules for outbound connections. Deny wins.
type Egress struct {
	DefaultAction NetworkAction `json:"default_action"`
	Allow         []Destination `json:"allow,omitempty"`
	Deny          []Destination `json:"deny,omitempty"`
}

// Destination is exactly one of an address, a range, a name, or the names below a domain.
type Destination struct {
	IP             string `json:"ip,omitempty"`
	CIDR           string `json:"cidr,omitempty"`
	Domain         string `json:"domain,omitempty"`
	WildcardDomain string `json:"wildcard_domain,omitempty"`
}

// Validate reports the first invalid value.
func (p NetworkPolicy) Validate() error {
	if p.Version != NetworkPolicyVersion {
		return Errorf(CodeInvalidRequest, "network policy version %.20q is unknown: use %s", p.Version, NetworkPolicyVersion)
	}
	if action := p.Egress.DefaultAction; action != NetworkAllow && action != NetworkDeny {
		return Errorf(CodeInvalidRequest, "default_action %.20q is unknown: use allow or deny", action)
	}
	for _, rules := range [][]Destination{p.Egress.Allow, p.Egress.Deny} {
		for _, destination := range rules {
			if !destination.valid() {
				return Errorf(CodeInvalidRequest, "destination %+v is invalid: give one of ip, cidr, domain and wildcard_domain (*.x.y)", destination)
			}
		}
	}
	return nil
}

func (d Destination) valid() bool {
	var err error
	switch d {
	case Destination{IP: d.IP}:
		_, err = netip.ParseAddr(d.IP)
	case Destination{CIDR: d.CIDR}:
		_, err = netip.ParsePrefix(d.CIDR)
	case Destination{Domain: d.Domain}:
	case Destination{WildcardDomain: d.WildcardDomain}:
		return strings.HasPrefix(d.WildcardDomain, "*.")
	default:
		return false
	}
	return err == nil
}
