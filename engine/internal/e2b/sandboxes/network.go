package sandboxes

import (
	"cmp"
	"net/url"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// outbound is what a create and an update of the network share.
type outbound struct {
	AllowOut    []string `json:"allowOut"`
	DenyOut     []string `json:"denyOut"`
	Rules       rules    `json:"rules"`
	EgressProxy given    `json:"egressProxy"`
	DNSServers  given    `json:"dnsServers"`
}

func (o outbound) unsupported() error {
	return cmp.Or(
		refuseIf(o.EgressProxy, "egressProxy (the gateway uses the proxy of the engine's host)"),
		refuseIf(o.DNSServers, "dnsServers (the gateway resolves names)"),
	)
}

type newNetwork struct {
	outbound
	AllowPublicTraffic   *bool  `json:"allowPublicTraffic"`
	MaskRequestHost      string `json:"maskRequestHost"`
	ExposeLocalhostPorts *bool  `json:"exposeLocalhostPorts"`
	HTTPSPorts           given  `json:"httpsPorts"`
}

func (n newNetwork) unsupported() error {
	return cmp.Or(
		n.outbound.unsupported(),
		refuseIf(n.HTTPSPorts, "httpsPorts (serve plain HTTP in the sandbox)"),
		refuseIf(off(n.ExposeLocalhostPorts), "exposeLocalhostPorts: false"),
	)
}

func checkMask(mask string) error {
	host := strings.ReplaceAll(mask, "${PORT}", "1")
	if parsed, err := url.Parse("http://" + host); err != nil || parsed.Host != host {
		return invalid("maskRequestHost %.80q is not a host: write it like example.com or localhost:${PORT}", mask)
	}
	return nil
}

type networkReport struct {
	AllowOut           []string `json:"allowOut,omitempty"`
	DenyOut            []string `json:"denyOut,omitempty"`
	AllowPublicTraffic bool     `json:"allowPublicTraffic"`
	MaskRequestHost    string   `json:"maskRequestHost,omitempty"`
}

func (s server) setNetwork(c *edge.Call, b sandbox) error {
	request, err := edge.Body[struct {
		outbound
		Internet *bool `json:"allow_internet_access"`
	}](c.R)
	rules, rulesErr := request.Rules.secrets()
	if err := cmp.Or(err, request.unsupported(), rulesErr); err != nil {
		return err
	}
	b.Egress = edge.Egress{Allow: request.AllowOut, Deny: request.DenyOut, Internet: request.Internet}
	network, err := policyOf(b.Egress)
	// The notes go first: they are believed only while they agree with the policy.
	if err == nil {
		_, err = s.Sandboxes.Update(c, c.Caller, b.ID, engine.UpdateSandbox{Annotations: b.Settings.Annotations()})
	}
	if err == nil {
		_, err = s.Networks.Set(c, c.Caller, b.ID, network)
	}
	if err == nil {
		err = s.setRules(c, b.ID, rules)
	}
	return c.NoContent(err)
}
