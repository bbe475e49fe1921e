package gateway

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
)

// maxHeldBytes is the largest body that is held in memory, to put a secret in it or to sign it.
const maxHeldBytes = 16 << 20

// outgoing is a request that secrets are being added to.
type outgoing struct {
	*http.Request
	// sent is the headers as the guest sent them.
	sent  http.Header
	slots semaphore
	held  *heldBody
}

// heldBody is a body in memory. It gives its slot back once it has been sent, or its request has ended.
type heldBody struct {
	data    []byte
	release func()
}

func (b *heldBody) Read(buffer []byte) (int, error) {
	n := copy(buffer, b.data)
	if b.data = b.data[n:]; len(b.data) == 0 {
		b.data = nil
		b.release()
		return n, io.EOF
	}
	return n, nil
}

func (b *heldBody) Close() error {
	b.release()
	return nil
}

func (o *outgoing) body() ([]byte, error) {
	if o.held != nil {
		return o.held.data, nil
	}
	if o.ContentLength == 0 {
		return nil, nil
	}
	// Streams that wait can fill an HTTP/2 connection's window, and so stall those that have the slots.
	waiting, cancel := context.WithTimeout(o.Context(), 15*time.Second)
	defer cancel()
	if !o.slots.acquire(waiting) {
		return nil, engine.Errorf(engine.CodeServiceUnavailable, "the gateway already holds %d bodies that need a secret: try again", maxBodies)
	}
	release := sync.OnceFunc(o.slots.release)
	context.AfterFunc(o.Context(), release)
	data, err := io.ReadAll(io.LimitReader(o.Body, maxHeldBytes+1))
	if len(data) > maxHeldBytes {
		return nil, engine.Errorf(engine.CodeInvalidRequest,
			"the body is over %d MiB, which is too large for the gateway to put a secret in, or to hash for a signature", maxHeldBytes>>20)
	}
	o.held = &heldBody{data: data, release: release}
	o.Body = o.held
	return data, err
}

// placesFound says where a request has a secret's placeholder.
type placesFound struct {
	header, query, path, form bool
	signature                 *awsSignature
}

func (p placesFound) shown() bool { return p != placesFound{} }

// findIn looks only in the places that the secret is declared for. It reads a body only for a host of the secret.
func (s secret) findIn(out *outgoing, bound bool) (found placesFound, err error) {
	found.header = slices.ContainsFunc(out.sent.Values(s.Header), s.hasPlaceholder)
	found.path = s.In.Path && strings.Contains(out.URL.EscapedPath(), s.Placeholder)
	found.query = s.replaceField(out.URL.RawQuery, s.In.Query, "") != out.URL.RawQuery
	if bound && s.In.Form != "" && isForm(out.sent) {
		body, err := out.body()
		if err != nil {
			return found, err
		}
		found.form = formStart.Match(body) && bytes.Contains(body, []byte(s.Placeholder)) &&
			s.replaceField(string(body), s.In.Form, "") != string(body)
	}
	if bound && s.In.AWSSigV4 {
		found.signature, err = signedWith(out, s.Placeholder)
	}
	return found, err
}

// formStart keeps a body that a server could take for JSON, XML or multipart from passing as a form.
var formStart = regexp.MustCompile(`^\w[\w.%~\[\]-]*[=&]`)

func isForm(header http.Header) bool {
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type")) // empty if it is malformed
	return kind == "application/x-www-form-urlencoded" && len(header.Values("Content-Type")) == 1
}

func (s secret) writeOutsideHeaders(out *outgoing, found placesFound, value string) {
	if found.path {
		out.URL.RawPath = strings.ReplaceAll(out.URL.EscapedPath(), s.Placeholder, url.PathEscape(value))
		out.URL.Path = strings.ReplaceAll(out.URL.Path, s.Placeholder, value)
	}
	if found.query {
		out.URL.RawQuery = s.replaceField(out.URL.RawQuery, s.In.Query, value)
	}
	if found.form {
		out.held.data = []byte(s.replaceField(string(out.held.data), s.In.Form, value))
		out.ContentLength, out.TransferEncoding = int64(len(out.held.data)), nil
	}
}

// replaceField replaces the placeholder in the first field of that name in a query or a form, and changes no other byte.
func (s secret) replaceField(encoded, name, value string) string {
	start := 0
	for field := range strings.SplitSeq(encoded, "&") {
		key, text, _ := strings.Cut(field, "=")
		// Some servers also split at a semicolon, which would let the value into another field.
		if decoded, _ := url.QueryUnescape(key); name != "" && decoded == name && !strings.Contains(text, ";") {
			return encoded[:start] + strings.Replace(field, s.Placeholder, url.QueryEscape(value), 1) + encoded[start+len(field):]
		}
		start += len(field) + 1
	}
	return encoded
}
