package api

import (
	"context"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Principal is who makes a request.
type Principal struct {
	Org store.OrgID
	// Owner names the organization, and the user within it.
	Owner store.Owner
	// Token is empty for the administrator's.
	Token engine.TokenID
	// Admin may act on the engine itself.
	Admin bool
	// ExpiresAt is nil for a token that lasts.
	ExpiresAt *time.Time
}

// Authenticator says whose a bearer token is.
type Authenticator struct {
	store      *store.Store
	adminToken string
}

// NewAuthenticator knows the store's tokens, and the administrator's, which is never stored.
func NewAuthenticator(state *store.Store, adminToken string) Authenticator {
	return Authenticator{store: state, adminToken: adminToken}
}

// Authenticate fails with CodeUnauthorized for a token that is unknown, revoked or expired.
// It caches nothing, so a revocation holds at once in every copy of the API.
func (a Authenticator) Authenticate(ctx context.Context, secret string) (Principal, error) {
	if a.adminToken != "" && subtle.ConstantTimeCompare([]byte(a.adminToken), []byte(secret)) == 1 {
		return a.Holder(ctx, "")
	}
	return principalOf(a.store.TokenBySecret(ctx, secret))
}

// Holder is Authenticate for a caller that has proof of its own that the token was shown.
func (a Authenticator) Holder(ctx context.Context, id engine.TokenID) (Principal, error) {
	if id == "" {
		return Principal{Org: store.DefaultOrg, Owner: store.Owner{Org: engine.DefaultOrg, User: engine.DefaultUser}, Admin: true}, nil
	}
	return principalOf(a.store.TokenByID(ctx, id))
}

func principalOf(token store.Token, err error) (Principal, error) {
	if err != nil {
		return Principal{}, err
	}
	if token.ExpiresAt != nil && !time.Now().Before(*token.ExpiresAt) {
		return Principal{}, engine.Errorf(engine.CodeUnauthorized,
			"the token expired at %s: ask the administrator for another, from `space token create`", token.ExpiresAt.Format(time.RFC3339))
	}
	return Principal{Org: token.OrgID, Owner: store.Owner{Org: token.Org, User: token.User}, Token: token.ID, ExpiresAt: token.ExpiresAt}, nil
}

// requireAdmin refuses a user the action.
func (p Principal) requireAdmin(action string) error {
	if p.Admin {
		return nil
	}
	return engine.Errorf(engine.CodeForbidden, "only the administrator's token can %s: `space env` prints it where the engine was set up", action)
}

// reach is whose tokens and quota the principal can see: for the administrator, everyone's.
func (p Principal) reach() store.Owner {
	if p.Admin {
		return store.Owner{}
	}
	return p.Owner
}

func isPublic(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == healthPath || r.URL.Path == contractPath)
}

func (s *Server) authenticate(r *http.Request) (Principal, error) {
	if known, ok := r.Context().Value(principalKey{}).(Principal); ok {
		return known, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return Principal{}, engine.Errorf(engine.CodeUnauthorized,
			"the request has no token: send `Authorization: Bearer TOKEN`, with the one that `space env` prints")
	}
	return s.Auth.Authenticate(r.Context(), token)
}

type principalKey struct{}

// ActingAs makes the requests that this process itself hands to a Server with ctx those of the principal.
func ActingAs(ctx context.Context, principal Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, principal)
}
