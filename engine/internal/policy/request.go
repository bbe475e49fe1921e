package policy

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Request is what a policy sees of an HTTP request.
type Request struct {
	// Path is decoded once, and has no query.
	Method, Path string
	HasBody      bool
	// Upgrade is set if the request asks to become a WebSocket.
	Upgrade bool
	// Overrides are the methods that headers ask the server to use instead.
	Overrides []string
}

// parsedRequest is a request with its path as the most lenient servers read it. The path is parsed once, when a rule
// first needs it.
type parsedRequest struct {
	Request
	loose         string
	hasDotSegment bool
}

func (r *parsedRequest) withPath() *parsedRequest {
	if r.loose == "" {
		parts := segments(r.Path)
		r.loose, r.hasDotSegment = strings.ToLower(path.Clean("/"+strings.Join(parts, "/"))), slices.ContainsFunc(parts, isDots)
	}
	return r
}

// admits is strict, for an allow rule: a request that a server could read in two ways does not match.
func (r rule) admits(request *parsedRequest) bool {
	if len(r.Methods) > 0 {
		reads := request.Method == http.MethodGet || request.Method == http.MethodHead
		overridden := slices.ContainsFunc(request.Overrides, func(method string) bool { return !r.names(method) })
		if !slices.Contains(r.Methods, request.Method) || overridden || request.Upgrade || reads && request.HasBody {
			return false
		}
	}
	return len(r.PathPrefixes) == 0 ||
		!request.withPath().hasDotSegment &&
			slices.ContainsFunc(r.PathPrefixes, func(prefix string) bool { return below(request.Path, prefix) })
}

// forbids is lenient, for a deny rule: a request matches if any server could read it so.
func (r rule) forbids(request *parsedRequest) bool {
	if len(r.Methods) > 0 && !r.names(request.Method) && !slices.ContainsFunc(request.Overrides, r.names) {
		return false
	}
	return len(r.PathPrefixes) == 0 || request.withPath().hasDotSegment ||
		slices.ContainsFunc(r.PathPrefixes, func(prefix string) bool { return below(request.loose, strings.ToLower(prefix)) })
}

func (r rule) names(method string) bool { return slices.Contains(r.Methods, strings.ToUpper(method)) }

func below(path, prefix string) bool {
	rest, found := strings.CutPrefix(path, prefix)
	return found && (rest == "" || rest[0] == '/' || prefix == "/")
}

// hasDotSegment reports whether any server could find a dot segment in the path.
func hasDotSegment(path string) bool { return slices.ContainsFunc(segments(path), isDots) }

func isDots(segment string) bool { return segment == ".." || segment == "." }

// escape is decoded one by one, since a server may pass over a stray % and decode the rest.
var escape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// segments splits a path as the loosest servers do: decoded again, at backslashes too, and without ;parameters.
func segments(path string) []string {
	for range 3 {
		path = escape.ReplaceAllStringFunc(path, func(escaped string) string {
			decoded, _ := url.PathUnescape(escaped) // it is well formed
			return decoded
		})
	}
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	for i, part := range parts {
		parts[i], _, _ = strings.Cut(part, ";")
	}
	return parts
}
