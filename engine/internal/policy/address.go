package policy

import (
	"net/netip"
	"slices"
)

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	globalV6  = netip.MustParsePrefix("2000::/3")

	// unreachable has the addresses that TCP cannot connect to.
	unreachable = prefixes("0.0.0.0/8", "224.0.0.0/3", "::/128", "ff00::/8")
	// metadata has the addresses that serve a cloud machine's credentials. Only a rule for that exact address allows
	// one.
	metadata = prefixes("169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")
	private  = prefixes("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15",
		"::1/128", "2001::/32", "fc00::/7", "fe80::/10")
)

// Normalize returns the IPv4 address that an IPv6 one stands for, if it does.
func Normalize(address netip.Addr) netip.Addr {
	address = address.WithZone("").Unmap()
	switch bytes := address.As16(); {
	case nat64.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	default:
		return address
	}
}

func normalizePrefix(prefix netip.Prefix) netip.Prefix {
	if address := prefix.Addr(); (address.Is4In6() || nat64.Contains(address)) && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(Normalize(address), prefix.Bits()-96)
	}
	return prefix.Masked()
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) })
}

// IsPublic reports whether a normalized address is on the public internet.
func IsPublic(address netip.Addr) bool {
	return (address.Is4() || globalV6.Contains(address)) && !within(unreachable, address) && !within(metadata, address) &&
		!within(private, address)
}

// IsPrivate reports whether a normalized address is on a private network. Link-local and metadata addresses are not.
func IsPrivate(address netip.Addr) bool {
	return within(private, address) && !within(metadata, address) && !address.IsLinkLocalUnicast()
}

// meansPrivate reports whether a range is clearly meant to cover private addresses, which 0.0.0.0/0 is not.
func meansPrivate(prefix netip.Prefix) bool {
	return prefix.IsSingleIP() || slices.ContainsFunc(private, func(r netip.Prefix) bool { return inside(prefix, r) })
}

func inside(inner, outer netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}
