package api

import (
	"context"
	"crypto/subtle"
	"net/http"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Principal is who makes a request.
type Principal struct {
	Org store.OrgID
	// Admin may act on the engine itself.
	Admin bool
}

// Authenticator says whose a bearer token is. An unknown one is CodeUnauthorized.
type Authenticator interface {
	Authenticate(ctx context.Context, token string) (Principal, error)
}

// AdminToken is an Authenticator that knows one token: the administrator's, in the default organization.
type AdminToken string

// Authenticate implements Authenticator.
func (a AdminToken) Authenticate(_ context.Context, token string) (Principal, error) {
	if a == "" || subtle.ConstantTimeCompare([]byte(a), []byte(token)) != 1 {
		return Principal{}, engine.Errorf(engine.CodeUnauthorized, "the token is not one of this engine's: `space env` prints the right one")
	}
	return Principal{Org: store.DefaultOrg, Admin: true}, nil
}

func isPublic(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == healthPath || r.URL.Path == contractPath)
}

func (s *Server) authenticate(r *http.Request) (Principal, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return Principal{}, engine.Errorf(engine.CodeUnauthorized,
			"the request has no token: send `Authorization: Bearer TOKEN`, with the one that `space env` prints")
	}
	return s.Auth.Authenticate(r.Context(), token)
}
