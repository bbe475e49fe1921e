// Package policy decides which connections and requests a sandbox's network policy allows. It does no I/O.
package policy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"example.com/space/engine"
)

// Host is a name or an address, in canonical form. Exactly one field is set.
type Host struct {
	Name    string
	Address netip.Addr
}

// Target is where a connection is going.
type Target struct {
	Host
	Port uint16
	// Local is the host's network that holds the target, if the target is an address and there is one.
	Local netip.Prefix
}

func (h Host) String() string {
	if h.Name != "" {
		return h.Name
	}
	return h.Address.String()
}

func (t Target) String() string { return net.JoinHostPort(t.Host.String(), strconv.Itoa(int(t.Port))) }

// names maps as a browser does. Underscores and odd hyphens occur in real names, so the characters are checked below.
var names = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))

// maxHostBytes allows for DNS's 253 characters in any script. Punycode takes quadratic time in a name's length.
const maxHostBytes = 1024

// ParseHost folds case, a trailing dot, international names, and IPv6 spellings of IPv4 addresses.
func ParseHost(text string) (Host, error) {
	if len(text) > maxHostBytes {
		return Host{}, engine.Errorf(engine.CodeInvalidRequest, "%.80q is too long for a host name", text)
	}
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return Host{Address: Normalize(address)}, nil
	}
	name, err := names.ToASCII(strings.TrimRight(text, ".。．｡"))
	if err != nil || !utf8.ValidString(text) || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" || endsInNumber(name) {
		return Host{}, engine.Errorf(engine.CodeInvalidRequest, "%.80q is not a host name or an address", text)
	}
	return Host{Name: name}, nil
}

// endsInNumber finds what a resolver or a proxy might read as an address, such as 0x7f.1 or 2130706433.
func endsInNumber(name string) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	if hex, isHex := strings.CutPrefix(last, "0x"); isHex {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(last, "0123456789") == ""
}
