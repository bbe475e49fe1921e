package sandboxes

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/policy"
)

var allTraffic = netip.MustParsePrefix("0.0.0.0/0")

// policyOf translates E2B's lists, in which allow wins, to a policy, in which deny wins: it cuts the allowed ranges out of the denied.
func policyOf(egress edge.Egress) (none engine.NetworkPolicy, err error) {
	allow, allowErr := destinations("allowOut", egress.Allow)
	deny, denyErr := destinations("denyOut", egress.Deny)
	if err := cmp.Or(allowErr, denyErr); err != nil {
		return none, err
	}
	allowed, allowedName := split(allow)
	denied, deniedName := split(deny)
	if deniedName != "" {
		return none, invalid("denyOut takes addresses and ranges, and not the name %q: `space net deny` takes names", deniedName)
	}
	if off(egress.Internet) {
		denied = append(denied, allTraffic)
	}
	translated := engine.NetworkOpen.Policy()
	translated.Egress.Allow = allow
	switch {
	case coversAll(allowed):
	case coversAll(denied):
		translated.Egress.DefaultAction = engine.NetworkDeny
	case allowedName != "":
		// A name cannot be cut out of a range, and with nothing denied its author expects a limit that there would not be.
		return none, invalid("allowOut has the name %q, which needs %s (ALL_TRAFFIC) in denyOut", allowedName, allTraffic)
	default:
		for _, rest := range subtract(denied, allowed) {
			translated.Egress.Deny = append(translated.Egress.Deny, engine.Destination{CIDR: rest.String()})
		}
	}
	return policy.Canonical(translated)
}

// destinations reads one of the lists, in the policy's canonical form. It admits none of what a native rule can add.
func destinations(field string, entries []string) ([]engine.Destination, error) {
	list := engine.NetworkNone.Policy()
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		_, notAddress := netip.ParseAddr(entry)
		var d engine.Destination
		switch {
		case entry == "*":
			return nil, edge.Unsupported("* in %s (write %s)", field, allTraffic)
		case notAddress == nil:
			d.IP = entry
		case strings.Contains(entry, "/"):
			d.CIDR = entry
		case strings.HasPrefix(entry, "*"):
			d.WildcardDomain = entry
		default:
			d.Domain = entry
		}
		list.Egress.Allow = append(list.Egress.Allow, d)
	}
	list, err := policy.Canonical(list)
	if err != nil {
		return nil, invalid("%s: %s", field, err)
	}
	return list.Egress.Allow, nil
}

// split returns the ranges among canonical destinations, and the first name.
func split(list []engine.Destination) (ranges []netip.Prefix, name string) {
	for _, d := range list {
		if address, err := netip.ParseAddr(d.IP); err == nil {
			ranges = append(ranges, netip.PrefixFrom(address, address.BitLen()))
		} else if prefix, err := netip.ParsePrefix(d.CIDR); err == nil {
			ranges = append(ranges, prefix)
		} else {
			name = cmp.Or(name, d.String())
		}
	}
	return ranges, name
}

// coversAll looks at IPv4 alone, which is all that a guest has.
func coversAll(ranges []netip.Prefix) bool {
	return len(subtract([]netip.Prefix{allTraffic}, ranges)) == 0
}

// subtract returns the addresses of ranges that are in no hole.
func subtract(ranges, holes []netip.Prefix) (rest []netip.Prefix) {
	for _, whole := range ranges {
		inside := slices.DeleteFunc(slices.Clone(holes), func(hole netip.Prefix) bool { return !hole.Overlaps(whole) })
		switch {
		case len(inside) == 0:
			rest = append(rest, whole)
		case !slices.ContainsFunc(inside, func(hole netip.Prefix) bool { return hole.Bits() <= whole.Bits() }):
			rest = append(rest, subtract(halves(whole), inside)...)
		}
	}
	return rest
}

func halves(whole netip.Prefix) []netip.Prefix {
	bits, bytes := whole.Bits(), whole.Addr().AsSlice()
	bytes[bits/8] |= 0x80 >> (bits % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return []netip.Prefix{netip.PrefixFrom(whole.Addr(), bits+1), netip.PrefixFrom(upper, bits+1)}
}

// egressOf describes the policy in force: in the client's own words, unless it has come from elsewhere.
func egressOf(inForce engine.NetworkPolicy, asked edge.Egress) (described edge.Egress) {
	if translated, err := policyOf(asked); err == nil && reflect.DeepEqual(translated, inForce) {
		return asked
	}
	if inForce.Egress.DefaultAction == engine.NetworkDeny {
		described.Deny = []string{allTraffic.String()}
		for _, d := range inForce.Egress.Allow {
			described.Allow = append(described.Allow, d.String())
		}
	}
	for _, d := range inForce.Egress.Deny {
		described.Deny = append(described.Deny, d.String())
	}
	return described
}
