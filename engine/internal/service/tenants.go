package service

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Tenants manages organizations and their users' tokens.
type Tenants struct {
	*shared
	// all is for deleting what an organization has.
	all *Service
}

// Orgs returns the caller's organization, or all of them to the administrator.
func (s *Tenants) Orgs(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Org], error) {
	after, err := parseCursor(page, engine.ParseOrgName)
	if err != nil {
		return engine.Page[engine.Org]{}, err
	}
	orgs, err := s.Store.Orgs(ctx, store.OrgQuery{Name: caller.reach().Org, After: after, Limit: page.size() + 1})
	return pageOf(page, orgs, func(last engine.Org) string { return string(last.Name) }), err
}

// SetQuota changes an organization's limits.
func (s *Tenants) SetQuota(ctx context.Context, caller Caller, name engine.OrgName, request engine.Quota, key Key) (engine.Org, error) {
	if err := caller.RequireAdmin("set a quota"); err != nil {
		return engine.Org{}, err
	}
	name, err := engine.ParseOrgName(string(name))
	if err != nil {
		return engine.Org{}, err
	}
	if request.MaxRequestRate != nil && *request.MaxRequestRate == 0 {
		return engine.Org{}, invalid("a rate of 0 would refuse every request: give 1 or more, or revoke the tokens")
	}
	return once(ctx, s.shared, caller, key, request, func(seed) (engine.Org, error) {
		if err := s.Store.SetQuota(ctx, name, request); err != nil {
			return engine.Org{}, err
		}
		orgs, err := s.Store.Orgs(ctx, store.OrgQuery{Name: name, Limit: 1})
		if err != nil {
			return engine.Org{}, err
		}
		return orgs[0], nil
	})
}

// CreateToken issues a token. It takes no key, since a response kept for replay would hold the secret.
func (s *Tenants) CreateToken(ctx context.Context, caller Caller, request engine.CreateToken) (engine.IssuedToken, error) {
	if err := request.Validate(); err != nil {
		return engine.IssuedToken{}, err
	}
	owner := store.Owner{Org: cmp.Or(request.Org, caller.Owner.Org), User: cmp.Or(request.User, caller.Owner.User)}
	if owner != caller.Owner {
		if err := caller.RequireAdmin("create a token for another user"); err != nil {
			return engine.IssuedToken{}, err
		}
	}
	expires := caller.ExpiresAt // Otherwise a token could outlast its expiry by asking for another.
	if request.ExpiresIn != nil {
		if asked := time.Now().Add(time.Duration(*request.ExpiresIn)); expires == nil || asked.Before(*expires) {
			expires = &asked
		}
	}
	return s.Store.IssueToken(ctx, owner, request.Name, expires)
}

// ListTokens returns the caller's tokens, or everyone's to the administrator.
func (s *Tenants) ListTokens(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Token], error) {
	after, err := parseCursor(page, engine.ParseTokenID)
	if err != nil {
		return engine.Page[engine.Token]{}, err
	}
	tokens, err := s.Store.Tokens(ctx, caller.reach(), after, page.size()+1)
	return pageOf(page, tokens, func(last engine.Token) string { return string(last.ID) }), err
}

// RevokeToken revokes a token at once.
func (s *Tenants) RevokeToken(ctx context.Context, caller Caller, id engine.TokenID, key Key) (Acknowledgement, error) {
	id, err := engine.ParseTokenID(string(id))
	if err != nil {
		return Acknowledgement{}, err
	}
	return once(ctx, s.shared, caller, key, struct{}{}, func(seed) (Acknowledgement, error) {
		return Acknowledgement{OK: true}, s.Store.RevokeToken(ctx, caller.reach(), id)
	})
}
