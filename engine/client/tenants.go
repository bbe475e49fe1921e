package client

import (
	"context"
	"net/http"

	"example.com/space/engine"
)

const tokensPath = "/v1/tokens"

// CreateToken makes a token. Its secret cannot be read again.
func (c *Client) CreateToken(ctx context.Context, request engine.CreateToken) (engine.IssuedToken, error) {
	return fetch[engine.IssuedToken](ctx, c, c.api(http.MethodPost, tokensPath).withJSON(request))
}

// Tokens lists the caller's tokens, or for the administrator everyone's.
func (c *Client) Tokens(ctx context.Context) ([]engine.Token, error) {
	return fetchAll[engine.Token](ctx, c, c.api(http.MethodGet, tokensPath))
}

// RevokeToken makes the engine refuse a token from now on.
func (c *Client) RevokeToken(ctx context.Context, id engine.TokenID) error {
	id, err := engine.ParseTokenID(string(id))
	if err != nil {
		return err
	}
	return c.do(ctx, c.api(http.MethodDelete, tokensPath+"/"+string(id)))
}

// Orgs lists the caller's organization, or for the administrator all.
func (c *Client) Orgs(ctx context.Context) ([]engine.Org, error) {
	return fetchAll[engine.Org](ctx, c, c.api(http.MethodGet, "/v1/orgs"))
}

// SetQuota changes the limits that are set in change, and removes those that are engine.Unlimited.
// It needs the administrator's token.
func (c *Client) SetQuota(ctx context.Context, org engine.OrgName, change engine.Quota) (engine.Org, error) {
	if _, err := engine.ParseOrgName(string(org)); err != nil {
		return engine.Org{}, err
	}
	return fetch[engine.Org](ctx, c, c.api(http.MethodPost, "/v1/orgs/"+string(org)+":set-quota").withJSON(change))
}
