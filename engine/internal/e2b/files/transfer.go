package files

import (
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

// transfer is an admitted upload or download.
type transfer struct {
	w          http.ResponseWriter
	r          *http.Request
	agent      *guestapi.Client
	path, user string
}

type transfers struct {
	edge    *edge.Edge
	signers *signers
}

func (t *transfers) route(pattern string, access access, serve func(transfer) error) edge.Route {
	return t.edge.Unkeyed(pattern, func(w http.ResponseWriter, r *http.Request) error {
		query, err := parseQuery(r)
		if err != nil {
			return err
		}
		if query.Has("signature") { // Signed URLs are for web pages, and carry all their right themselves.
			w.Header().Set("Access-Control-Allow-Origin", "*")
		}
		guest, err := t.admit(r, query, access)
		if err != nil {
			return err
		}
		err = serve(transfer{w: w, r: r, agent: guest.Agent, path: query.Get("path"), user: query.Get("username")})
		if err == nil {
			return nil
		}
		// A sandbox that has gone meanwhile must not read as a missing file.
		if workerapi.ErrAsleep.In(err) {
			return edge.Gone(edge.Shorten(guest.Sandbox.ID))
		}
		if _, gone := t.edge.Find(r.Context(), edge.Shorten(guest.Sandbox.ID)); gone != nil {
			return gone
		}
		return explain(err)
	})
}

func parseQuery(r *http.Request) (url.Values, error) {
	query, err := edge.Query(r, "path", "username", "signature", "signature_expiration")
	if err != nil {
		return nil, err
	}
	return query, checkPath(query.Get("path"))
}

// checkPath refuses what is not UTF-8, since JSON would turn it into another file's name on the way to the guest.
func checkPath(path string) error {
	const maxPathBytes = 4096
	if !utf8.ValidString(path) || strings.ContainsRune(path, 0) || len(path) > maxPathBytes {
		return invalid("%.80q is not a path: give one in UTF-8, without NUL, of up to %d bytes", path, maxPathBytes)
	}
	return nil
}

func (t *transfers) admit(r *http.Request, query url.Values, access access) (*edge.Guest, error) {
	if r.Header.Get(edge.AccessTokenHeader) == "" && query.Has("signature") {
		signed, err := parseSignature(query, access)
		if err != nil {
			return nil, err
		}
		token, err := t.signers.find(r.Context(), signed, edge.ShortID(r.Header.Get(edge.SandboxHeader)))
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.Header.Set(edge.AccessTokenHeader, token)
	}
	guest, err := t.edge.Admit(r)
	if err == nil {
		t.signers.remember(r.Header.Get(edge.AccessTokenHeader))
	}
	return guest, err
}
