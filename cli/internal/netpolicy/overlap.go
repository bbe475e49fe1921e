package netpolicy

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"example.com/space/engine"
)

// Overlap reports whether some request matches both rules, as far as their text shows: names are not resolved.
// It is only for advice to the user, because the engine enforces the policy.
func Overlap(a, b engine.Destination) bool {
	return hostsOverlap(a, b) &&
		limitsOverlap(a.Ports, b.Ports, func(x, y uint16) bool { return x == y }) &&
		limitsOverlap(a.Methods, b.Methods, strings.EqualFold) &&
		limitsOverlap(a.PathPrefixes, b.PathPrefixes, func(x, y string) bool { return isBelow(x, y) || isBelow(y, x) })
}

// limitsOverlap treats an empty list as matching everything.
func limitsOverlap[T any](a, b []T, overlap func(T, T) bool) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(x T) bool {
		return slices.ContainsFunc(b, func(y T) bool { return overlap(x, y) })
	})
}

func isBelow(path, prefix string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/")
}

func hostsOverlap(a, b engine.Destination) bool {
	if a.IP+a.CIDR != "" || b.IP+b.CIDR != "" {
		return rangeOf(a).Overlaps(rangeOf(b))
	}
	x, y := nameOf(a), nameOf(b)
	return x == y || (a.WildcardDomain != "" && strings.HasSuffix(y, x)) || (b.WildcardDomain != "" && strings.HasSuffix(x, y))
}

// rangeOf returns a rule's address range. For a name it returns an invalid prefix, which overlaps nothing.
func rangeOf(d engine.Destination) netip.Prefix {
	if address, err := netip.ParseAddr(d.IP); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(d.CIDR)
	return prefix
}

// nameOf keeps a wildcard's leading dot.
func nameOf(d engine.Destination) string {
	name := strings.ToLower(strings.TrimRight(cmp.Or(d.Domain, strings.TrimPrefix(d.WildcardDomain, "*")), "."))
	if ascii, err := idna.ToASCII(name); err == nil {
		return ascii
	}
	return name
}
