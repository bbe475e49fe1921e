package network

import (
	"cmp"
	"fmt"

	"example.com/space/engine"
)

// ruleFor is the change that `space net allow|deny SANDBOX HOST` makes.
// A guest chose the host, so text that would read as a wildcard, a range or an option is refused.
func ruleFor(action engine.NetworkAction, host string) (engine.ChangeNetwork, error) {
	rule, err := engine.ParseDestination(host)
	switch {
	case err != nil || cmp.Or(rule.Domain, rule.IP) != host:
		return engine.ChangeNetwork{}, fmt.Errorf("%.80q is not one name or address: write the rule yourself, with `space net %s`", host, action)
	case action == engine.NetworkAllow:
		return engine.ChangeNetwork{Allow: []engine.Destination{rule}}, nil
	default:
		return engine.ChangeNetwork{Deny: []engine.Destination{rule}}, nil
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
