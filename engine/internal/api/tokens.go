package api

import (
	"cmp"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func (s *Server) tokenRoutes() {
	const path = "/v1/tokens"
	route(s, op("createToken", http.MethodPost, path, http.StatusCreated, "Create a token, whose secret is shown only in this reply"), s.createToken)
	route(s, get("listTokens", path, "List the caller's tokens, or for the administrator everyone's"), s.listTokens)
	route(s, op("revokeToken", http.MethodDelete, path+"/{token_id}", http.StatusOK, "Revoke a token"), s.revokeToken)
}

type createTokenInput struct{ Body engine.CreateToken }

// createToken takes no idempotency key: a response kept for replay would hold the secret.
func (s *Server) createToken(c *call, in *createTokenInput) (engine.IssuedToken, error) {
	if err := in.Body.Validate(); err != nil {
		return engine.IssuedToken{}, err
	}
	owner := store.Owner{Org: cmp.Or(in.Body.Org, c.Owner.Org), User: cmp.Or(in.Body.User, c.Owner.User)}
	if owner != c.Owner {
		if err := c.requireAdmin("create a token for another user"); err != nil {
			return engine.IssuedToken{}, err
		}
	}
	expires := c.ExpiresAt // Or a token could outlast its expiry by asking for another.
	if in.Body.ExpiresIn != nil {
		if asked := time.Now().Add(time.Duration(*in.Body.ExpiresIn)); expires == nil || asked.Before(*expires) {
			expires = &asked
		}
	}
	c.w.Header().Set("Cache-Control", "no-store")
	return s.Store.IssueToken(c, owner, in.Body.Name, expires)
}

func (s *Server) listTokens(c *call, in *PageParams) (engine.Page[engine.Token], error) {
	after, err := parseCursor(*in, engine.ParseTokenID)
	if err != nil {
		return engine.Page[engine.Token]{}, err
	}
	tokens, err := s.Store.Tokens(c, c.reach(), after, in.size()+1)
	return pageOf(*in, tokens, func(last engine.Token) string { return string(last.ID) }), err
}

type revokeTokenInput struct {
	TokenID string `path:"token_id"`
	KeyParam
}

func (s *Server) revokeToken(c *call, in *revokeTokenInput) (acknowledgement, error) {
	id, err := engine.ParseTokenID(in.TokenID)
	if err != nil {
		return acknowledgement{}, err
	}
	return once(s, c, in.KeyParam, struct{}{}, func(seed) (acknowledgement, error) {
		return acknowledgement{OK: true}, s.Store.RevokeToken(c, c.reach(), id)
	})
}
