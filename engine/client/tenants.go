package client

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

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
	return fetch[engine.Org](ctx, c, c.api(http.MethodPost, orgPath(org)+":set-quota").withJSON(change))
}

func orgPath(org engine.OrgName) string { return "/v1/orgs/" + string(org) }

// RemoveOrg removes an organization with its users and tokens. Without force it must have nothing else.
// It needs the administrator's token.
func (c *Client) RemoveOrg(ctx context.Context, org engine.OrgName, force bool) error {
	if _, err := engine.ParseOrgName(string(org)); err != nil {
		return err
	}
	return c.do(ctx, c.api(http.MethodDelete, orgPath(org)).with("force", strconv.FormatBool(force)))
}

// Users lists an organization's users. It needs the administrator's token.
func (c *Client) Users(ctx context.Context, org engine.OrgName) ([]engine.User, error) {
	if _, err := engine.ParseOrgName(string(org)); err != nil {
		return nil, err
	}
	return fetchAll[engine.User](ctx, c, c.api(http.MethodGet, orgPath(org)+"/users"))
}

// RemoveUser removes a user with their tokens and user-scoped secrets. It needs the administrator's token.
func (c *Client) RemoveUser(ctx context.Context, org engine.OrgName, user engine.UserName) error {
	_, orgErr := engine.ParseOrgName(string(org))
	if _, err := engine.ParseUserName(string(user)); orgErr != nil || err != nil {
		return cmp.Or(orgErr, err)
	}
	return c.do(ctx, c.api(http.MethodDelete, orgPath(org)+"/users/"+string(user)))
}
