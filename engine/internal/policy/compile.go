package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"example.com/space/engine"
)

// maxPolicyBytes keeps a series of changes from building a larger policy than one request could send.
const maxPolicyBytes = 1 << 20

// Policy is a compiled policy. It never changes.
type Policy struct {
	open bool
	// private widens open to the host, and to private and on-link addresses.
	private     bool
	allow, deny rules
	// mirrors count as public wherever they resolve to.
	mirrors rules
	// secrets are always inspected.
	secrets rules
}

// Canonical checks a policy, and returns it with names and addresses normalized and repeated rules dropped.
func Canonical(source engine.NetworkPolicy) (engine.NetworkPolicy, error) {
	_, canonical, err := compile(source)
	return canonical, err
}

// Compile joins a policy with the host's mirrors and the hosts of the sandbox's secrets.
func Compile(source engine.NetworkPolicy, mirrors []engine.Mirror, secrets ...Hosts) (*Policy, error) {
	p, _, err := compile(source)
	if err != nil {
		return nil, err
	}
	for _, mirror := range mirrors {
		if r, usable := mirrorRule(mirror); usable {
			p.mirrors = append(p.mirrors, r)
			// An open sandbox's tools are pointed at a mirror on the host too, though the host is not the internet.
			if source.Egress.Packages || p.open && r.Domain == engine.HostName {
				p.allow = append(p.allow, r)
			}
		}
	}
	for _, hosts := range secrets {
		for _, r := range hosts.rules {
			r.label = "the secret's host " + r.label
			if p.secrets = append(p.secrets, r); !hosts.OnlyInspected {
				p.allow = append(p.allow, r)
			}
		}
	}
	return p, nil
}

func compile(source engine.NetworkPolicy) (p *Policy, canonical engine.NetworkPolicy, err error) {
	egress := &source.Egress
	switch {
	case source.Version != engine.NetworkPolicyVersion:
		err = engine.Errorf(engine.CodeInvalidRequest, "network policy version %.20q is unknown: use %s", source.Version,
			engine.NetworkPolicyVersion)
	case egress.DefaultAction != engine.NetworkAllow && egress.DefaultAction != engine.NetworkDeny:
		err = engine.Errorf(engine.CodeInvalidRequest, "default_action %.20q is unknown: use allow or deny", egress.DefaultAction)
	case len(egress.Allow)+len(egress.Deny) > engine.MaxNetworkRules:
		err = tooManyRules()
	case bytesOf(egress.Allow)+bytesOf(egress.Deny) > maxPolicyBytes:
		err = engine.Errorf(engine.CodeInvalidRequest,
			"the network policy's rules are over %d MiB: use fewer or shorter paths", maxPolicyBytes>>20)
	case slices.ContainsFunc(egress.Deny, func(d engine.Destination) bool { return d.Passthrough || d.Private }):
		err = engine.Errorf(engine.CodeInvalidRequest, "a deny rule cannot be private or passthrough")
	case slices.ContainsFunc(egress.Allow, isWholeHost):
		err = engine.Errorf(engine.CodeInvalidRequest, "%[1]s needs a port, as in %[1]s:8080", engine.HostName)
	}
	if err != nil {
		return nil, source, err
	}
	p = &Policy{open: egress.DefaultAction == engine.NetworkAllow}
	if p.allow, egress.Allow, err = compileRules(egress.Allow, "the rule allow "); err == nil {
		p.deny, egress.Deny, err = compileRules(egress.Deny, "the rule deny ")
	}
	return p, source, err
}

func tooManyRules() error {
	return engine.Errorf(engine.CodeInvalidRequest, "the network policy has more than %d rules: use wildcards and ranges",
		engine.MaxNetworkRules)
}

// bytesOf returns a lower bound on the size of the rules as JSON.
func bytesOf(destinations []engine.Destination) (total int) {
	for _, d := range destinations {
		total += len(d.IP) + len(d.CIDR) + len(d.Domain) + len(d.WildcardDomain) + 2*len(d.Ports)
		for _, text := range slices.Concat(d.Methods, d.PathPrefixes) {
			total += len(text) + 1
		}
	}
	return total
}

func isWholeHost(d engine.Destination) bool {
	host, _ := ParseHost(d.Domain)
	return host.Name == engine.HostName && len(d.Ports) == 0
}

func mirrorRule(mirror engine.Mirror) (rule, bool) {
	location, err := url.Parse(mirror.URL)
	if err != nil {
		return rule{}, false
	}
	destination, err := engine.ParseDestination(location.Scheme + "://" + location.Host)
	destination.Methods, destination.PathPrefixes = []string{"GET", "HEAD"}, []string{cmp.Or(location.Path, "/")}
	r, ruleErr := newRule(destination)
	r.label = "the " + string(mirror.Use) + " mirror"
	return r, err == nil && ruleErr == nil
}

// Change adds rules to a policy. An allow rule removes a deny rule for the same destination, and never narrows the
// policy.
func Change(source engine.NetworkPolicy, change engine.ChangeNetwork) (engine.NetworkPolicy, error) {
	if len(change.Allow)+len(change.Deny) > engine.MaxNetworkRules {
		return source, tooManyRules()
	}
	allowed, _, err := compileRules(change.Allow, "")
	if err != nil {
		return source, err
	}
	denied, _, err := compileRules(source.Egress.Deny, "")
	if err != nil {
		return source, err
	}
	allowedAt, deniedAt := allowed.byKey(), denied.byKey()
	source.Egress.Allow, source.Egress.Deny = slices.Clone(source.Egress.Allow), nil
	for _, r := range allowed {
		// The host opens only port by port, so allowing all of it can do no more than lift a deny rule.
		if !isWholeHost(r.Destination) || !slices.ContainsFunc(deniedAt[r.ruleKey()], func(d rule) bool { return len(d.Ports) == 0 }) {
			source.Egress.Allow = append(source.Egress.Allow, r.Destination)
		}
	}
	for _, r := range denied {
		if rest, stays := r.without(allowedAt[r.ruleKey()]); stays {
			source.Egress.Deny = append(source.Egress.Deny, rest)
		}
	}
	source.Egress.Deny = append(source.Egress.Deny, change.Deny...)
	return Canonical(source)
}

// ruleKey identifies what a rule matches, apart from its ports.
type ruleKey string

func (r rule) ruleKey() ruleKey {
	set := func(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
	return ruleKey(fmt.Sprintf("%s %s %q %q", r.Domain+r.WildcardDomain, r.prefix, set(r.Methods), set(r.PathPrefixes)))
}

func (list rules) byKey() map[ruleKey]rules {
	grouped := map[ruleKey]rules{}
	for _, r := range list {
		grouped[r.ruleKey()] = append(grouped[r.ruleKey()], r)
	}
	return grouped
}

// without returns what is left of a deny rule after rules with the same key are allowed. A rule for all ports and a
// rule for some ports do not cancel out, since together they mean "all but these ports".
func (r rule) without(allowed rules) (rest engine.Destination, stays bool) {
	if len(r.Ports) == 0 {
		return r.Destination, !slices.ContainsFunc(allowed, func(a rule) bool { return len(a.Ports) == 0 })
	}
	lifted := map[uint16]bool{}
	for _, a := range allowed {
		for _, port := range a.Ports {
			lifted[port] = true
		}
	}
	r.Ports = slices.DeleteFunc(slices.Clone(r.Ports), func(port uint16) bool { return lifted[port] })
	return r.Destination, len(r.Ports) > 0
}
