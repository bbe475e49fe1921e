package engine

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Destination is exactly one of an address, a range, a name, or the names below a domain, with optional limits.
type Destination struct {
	IP             string `json:"ip,omitempty"`
	CIDR           string `json:"cidr,omitempty"`
	Domain         string `json:"domain,omitempty"`
	WildcardDomain string `json:"wildcard_domain,omitempty" doc:"*.x.y matches the names below x.y, and not x.y itself."`

	Ports        []uint16 `json:"ports,omitempty"`
	Methods      []string `json:"methods,omitempty"`
	PathPrefixes []string `json:"path_prefixes,omitempty" doc:"Each matches whole segments: /a matches /a and /a/b, and not /ab."`

	Passthrough bool `json:"passthrough,omitempty" doc:"Relays connections without inspecting them, for clients that pin certificates and protocols other than HTTP. This is less secure."`
	Private     bool `json:"private,omitempty" doc:"Lets this exact name resolve to a private address."`
}

// The prefixes that may start the text of a Destination.
const (
	passthroughPrefix = "passthrough:"
	privatePrefix     = "private:"
)

// ParseDestination reads a name, *.name, an address or a CIDR, with an optional :port and /path, and an optional prefix
// "private:" or "passthrough:". It also reads an http or https URL. The engine checks the names.
func ParseDestination(text string) (Destination, error) {
	var d Destination
	rest := strings.TrimSpace(text)
	rest, d.Private = strings.CutPrefix(rest, privatePrefix)
	rest, d.Passthrough = strings.CutPrefix(rest, passthroughPrefix)
	if after, private := strings.CutPrefix(rest, privatePrefix); private {
		rest, d.Private = after, true
	}
	port := ""
	if scheme, after, isURL := strings.Cut(rest, "://"); isURL {
		if port = map[string]string{"http": "80", "https": "443"}[strings.ToLower(scheme)]; port == "" {
			return d, Errorf(CodeInvalidRequest,
				"%.80q is not a destination: for protocols other than HTTP, write %sNAME:PORT", text, passthroughPrefix)
		}
		rest = after
	}
	host, path := splitPath(rest, port == "")
	if name, given, err := net.SplitHostPort(host); err == nil {
		host, port = name, cmp.Or(given, "missing")
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return d, Errorf(CodeInvalidRequest, "%.80q is not a destination: its port must be from 1 to 65535", text)
		}
		d.Ports = []uint16{uint16(number)}
	}
	if path != "" && path != "/" {
		d.PathPrefixes = []string{path}
	}
	host = strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	_, notAddress := netip.ParseAddr(host)
	switch {
	case host == "":
		return d, Errorf(CodeInvalidRequest,
			"%.80q is not a destination: write a name, *.name, an address or a CIDR, with an optional :port", text)
	case notAddress == nil:
		d.IP = host
	case strings.Contains(host, "/"):
		d.CIDR = host
	case strings.HasPrefix(host, "*"):
		d.WildcardDomain = host
	default:
		d.Domain = host
	}
	return d, nil
}

// splitPath separates the host from the path. Outside a URL, digits after an address and a slash are a CIDR's length.
func splitPath(text string, mayBeRange bool) (host, path string) {
	host, after, hasSlash := strings.Cut(text, "/")
	if !hasSlash {
		return host, ""
	}
	if _, err := netip.ParseAddr(strings.TrimPrefix(host, "[")); err == nil && mayBeRange && startsWithDigit(after) {
		length, path, hasPath := strings.Cut(after, "/")
		if hasPath {
			path = "/" + path
		}
		return host + "/" + length, path
	}
	return host, "/" + after
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

// String formats d for display. ParseDestination reads it back if d has no methods, and at most one port and one path other than /.
func (d Destination) String() string {
	text := cmp.Or(d.IP, d.CIDR, d.Domain, d.WildcardDomain)
	if len(d.Ports) > 0 {
		ports := make([]string, len(d.Ports))
		for i, port := range d.Ports {
			ports[i] = strconv.Itoa(int(port))
		}
		text = net.JoinHostPort(text, strings.Join(ports, ","))
	}
	paths := strings.Join(d.PathPrefixes, ",")
	if text == d.IP && startsWithDigit(strings.TrimPrefix(paths, "/")) {
		text = "[" + text + "]" // or else it would read as a range
	}
	text += paths
	if d.Passthrough {
		text = passthroughPrefix + text
	}
	if d.Private {
		text = privatePrefix + text
	}
	if len(d.Methods) > 0 {
		text += " (" + strings.Join(d.Methods, ", ") + ")"
	}
	return text
}
