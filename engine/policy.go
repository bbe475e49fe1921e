package engine

import (
	"net/netip"
	"time"
)

// NetworkAction is what a policy does with a connection.
type NetworkAction string

// The network actions.
const (
	NetworkAllow NetworkAction = "allow"
	NetworkDeny  NetworkAction = "deny"
	// NetworkMask occurs only in the network log. It says that the gateway masked a secret in the reply to a request.
	NetworkMask NetworkAction = "mask"
)

// NetworkPolicyVersion is the only version of NetworkPolicy.
const NetworkPolicyVersion = "v1"

// MaxNetworkRules is the most allow and deny rules in one policy.
const MaxNetworkRules = 1024

// NetworkPolicy says where a sandbox may connect.
type NetworkPolicy struct {
	Version string `json:"version"`
	Egress  Egress `json:"egress"`
}

// Egress holds the rules for outbound connections. A deny rule takes precedence over an allow rule.
type Egress struct {
	DefaultAction NetworkAction `json:"default_action" doc:"What happens to a connection that no rule matches. allow covers the public internet only."`
	Packages      bool          `json:"packages,omitempty" doc:"Allows reading from the package mirrors that the engine's host uses."`
	Allow         []Destination `json:"allow,omitempty"`
	Deny          []Destination `json:"deny,omitempty"`
}

// NetworkPreset names a policy without rules.
type NetworkPreset string

// The presets.
const (
	NetworkOpen     NetworkPreset = "open"
	NetworkPackages NetworkPreset = "packages"
	NetworkNone     NetworkPreset = "none"
)

// Policy returns the preset's policy. An unknown preset allows nothing.
func (p NetworkPreset) Policy() NetworkPolicy {
	egress := Egress{DefaultAction: NetworkDeny, Packages: p == NetworkPackages}
	if p == NetworkOpen {
		egress.DefaultAction = NetworkAllow
	}
	return NetworkPolicy{Version: NetworkPolicyVersion, Egress: egress}
}

// ChangeNetwork adds rules to a sandbox's policy. An allow rule also removes an identical deny rule,
// and removes its ports from a deny rule that differs only by listing more ports.
type ChangeNetwork struct {
	Allow []Destination `json:"allow,omitempty"`
	Deny  []Destination `json:"deny,omitempty"`
}

// NetworkDecision is one line of a sandbox's network log. Its text comes from the guest: escape it before showing it.
type NetworkDecision struct {
	Time   time.Time     `json:"time"`
	Action NetworkAction `json:"action" doc:"allow, deny, or mask if a secret was masked in the reply to an allowed request."`
	Host   string        `json:"host"`
	Port   uint16        `json:"port"`
	// Method and Path, which has no query, are set if the decision is about one HTTP request.
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	Reason string `json:"reason" doc:"The rule that decided, or what was masked."`
}

// HostNetwork describes the network of the engine's host, which an engine in a pod cannot detect.
type HostNetwork struct {
	HTTPProxy  string `json:"http_proxy,omitempty"`
	HTTPSProxy string `json:"https_proxy,omitempty"`
	NoProxy    string `json:"no_proxy,omitempty"`
	// CABundle is the certificates that the host trusts, in PEM.
	CABundle string   `json:"ca_bundle,omitempty"`
	Mirrors  []Mirror `json:"mirrors,omitempty"`
	// HostAddress is the address that HostName resolves to. If it is empty, HostName cannot be reached.
	HostAddress string `json:"host_address,omitempty"`
	// LocalNetworks is the host's own addresses and on-link networks. The gateway treats them as private.
	LocalNetworks []netip.Prefix `json:"local_networks,omitempty"`
}

// FakeIPRange is where proxies such as Clash and sing-box, in TUN mode, resolve every name to.
var FakeIPRange = netip.MustParsePrefix("198.18.0.0/15")

// HostName is the name by which a sandbox reaches the engine's host, on the ports that its policy allows by name.
const HostName = "host.space.internal"

// MirrorUse is what a Mirror serves.
type MirrorUse string

// The uses of a Mirror. MirrorFiles is a place that needs no setting: a tool's default, or where an index has its files.
const (
	MirrorDebian         MirrorUse = "debian"
	MirrorDebianSecurity MirrorUse = "debian-security"
	MirrorApt            MirrorUse = "apt"
	MirrorPip            MirrorUse = "pip"
	MirrorPipExtra       MirrorUse = "pip-extra"
	MirrorNPM            MirrorUse = "npm"
	MirrorGo             MirrorUse = "go"
	MirrorCargo          MirrorUse = "cargo"
	MirrorMaven          MirrorUse = "maven"
	MirrorConda          MirrorUse = "conda"
	MirrorFiles          MirrorUse = "files"
)

// Mirror is a place that the host's package managers read from. Its URL holds no credentials.
type Mirror struct {
	Use MirrorUse `json:"use"`
	URL string    `json:"url"`
}
