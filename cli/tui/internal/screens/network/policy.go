package network

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/space/engine"
)

// changeFor allows or denies one port of a host. Allowing also lifts a deny rule for the whole host, which would win.
// A guest chose the host, so text that would read as a wildcard, a range or an option is refused.
func changeFor(action engine.NetworkAction, host string, port uint16, denied []engine.Destination) (engine.ChangeNetwork, error) {
	whole, err := engine.ParseDestination(host)
	if err != nil || cmp.Or(whole.Domain, whole.IP) != host {
		return engine.ChangeNetwork{},
			fmt.Errorf("%.80q is not one name or address: write the rule yourself, with `space net %s`", host, action)
	}
	one := whole
	one.Ports = []uint16{port}
	switch {
	case action == engine.NetworkDeny:
		return engine.ChangeNetwork{Deny: []engine.Destination{one}}, nil
	case !slices.ContainsFunc(denied, func(rule engine.Destination) bool { return rule.String() == whole.String() }):
		return engine.ChangeNetwork{Allow: []engine.Destination{one}}, nil
	case host == engine.HostName: // it opens only port by port
		return engine.ChangeNetwork{Allow: []engine.Destination{whole, one}}, nil
	default:
		return engine.ChangeNetwork{Allow: []engine.Destination{whole}}, nil
	}
}

// allowed and denied list the wide rules first, and then the newest, so that a narrow screen cuts off the least telling.
func allowed(egress engine.Egress) (what []string) {
	if egress.DefaultAction == engine.NetworkAllow {
		what = append(what, "the public internet")
	}
	if egress.Packages {
		what = append(what, "the host's package mirrors")
	}
	if what = append(what, newestFirst(egress.Allow)...); len(what) == 0 {
		return []string{"nothing"}
	}
	return what
}

func denied(egress engine.Egress) []string {
	return append(newestFirst(egress.Deny), "everything else")
}

func newestFirst(rules []engine.Destination) []string {
	texts := make([]string, len(rules))
	for i, rule := range rules {
		texts[len(rules)-1-i] = rule.String()
	}
	return texts
}
