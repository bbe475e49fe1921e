package service

import (
	"cmp"
	"context"
	"crypto/subtle"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Caller is who makes a request.
type Caller struct {
	Org store.OrgID
	// Owner names the organization, and the user within it.
	Owner store.Owner
	// Token is empty for the administrator's.
	Token engine.TokenID
	// Admin may act on the engine itself.
	Admin bool
	// ExpiresAt is nil for a token that never expires.
	ExpiresAt *time.Time
	// requestRate is zero for the default.
	requestRate int
}

// Authenticator says whose a bearer token is.
type Authenticator struct {
	store      *store.Store
	adminToken string
	rates      *requestRates
}

// Authenticate fails with CodeUnauthorized for a token that is unknown, revoked or expired.
// It caches nothing, so a revocation holds at once in every copy of the API. Each call counts against the token's rate.
func (a Authenticator) Authenticate(ctx context.Context, secret string) (caller Caller, err error) {
	if a.adminToken != "" && subtle.ConstantTimeCompare([]byte(a.adminToken), []byte(secret)) == 1 {
		caller, err = a.Holder(ctx, "")
	} else {
		caller, err = callerOf(a.store.TokenBySecret(ctx, secret))
	}
	if err == nil {
		err = a.rates.take(caller.Token, cmp.Or(caller.requestRate, engine.DefaultRequestRate), time.Now())
	}
	if err != nil {
		return Caller{}, err
	}
	return caller, nil
}

// Holder returns the caller that holds a token. Use it only with other proof that the token was presented.
func (a Authenticator) Holder(ctx context.Context, id engine.TokenID) (Caller, error) {
	if id == "" {
		return Caller{Org: store.DefaultOrg, Owner: store.Owner{Org: engine.DefaultOrg, User: engine.DefaultUser}, Admin: true}, nil
	}
	return callerOf(a.store.TokenByID(ctx, id))
}

func callerOf(token store.Token, err error) (Caller, error) {
	if err != nil {
		return Caller{}, err
	}
	if token.ExpiresAt != nil && !time.Now().Before(*token.ExpiresAt) {
		return Caller{}, engine.Errorf(engine.CodeUnauthorized,
			"the token expired at %s: ask the administrator for another, from `space token create`", token.ExpiresAt.Format(time.RFC3339))
	}
	return Caller{
		Org: token.OrgID, Owner: store.Owner{Org: token.Org, User: token.User}, Token: token.ID, ExpiresAt: token.ExpiresAt,
		requestRate: token.RequestRate,
	}, nil
}

// RequireAdmin refuses the action to anyone but the administrator.
func (c Caller) RequireAdmin(action string) error {
	if c.Admin {
		return nil
	}
	return engine.Errorf(engine.CodeForbidden,
		"only the administrator's token can %s: `space env` prints it where the engine was set up", action)
}

// reach returns whose tokens and quota the caller can see. The administrator's zero value selects everyone's.
func (c Caller) reach() store.Owner {
	if c.Admin {
		return store.Owner{}
	}
	return c.Owner
}
