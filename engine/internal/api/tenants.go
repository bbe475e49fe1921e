package api

import (
	"net/http"

	"example.com/space/engine"
)

type revokeTokenInput struct {
	TokenID engine.TokenID `path:"token_id"`
	KeyParam
}

// OrgParam names an organization in the path.
type OrgParam struct {
	Org engine.OrgName `path:"org"`
}

type listUsersInput struct {
	OrgParam
	PageParams
}

type removeUserInput struct {
	OrgParam
	User engine.UserName `path:"user"`
}

type removeOrgInput struct {
	OrgParam
	Force bool `query:"force" doc:"Also delete its sandboxes, snapshots, volumes, templates and secrets."`
}

type setQuotaInput struct {
	OrgParam
	KeyParam
	Body engine.Quota
}

func (s *Server) tenantRoutes() {
	const path = "/v1/tokens"
	route(s, op("createToken", http.MethodPost, path, http.StatusCreated, "Create a token, whose secret is shown only in this reply"),
		func(c *call, in *struct{ Body engine.CreateToken }) (engine.IssuedToken, error) {
			c.w.Header().Set("Cache-Control", "no-store")
			return s.Tenants.CreateToken(c, c.Caller, in.Body)
		})
	route(s, get("listTokens", path, "List the caller's tokens, or for the administrator everyone's"), paged(s.Tenants.ListTokens))
	route(s, op("revokeToken", http.MethodDelete, path+"/{token_id}", http.StatusOK, "Revoke a token"),
		func(c *call, in *revokeTokenInput) (acknowledgement, error) {
			return s.Tenants.RevokeToken(c, c.Caller, in.TokenID, in.key(c))
		})
	route(s, get("listOrgs", "/v1/orgs", "List the caller's organization, or for the administrator all"), paged(s.Tenants.Orgs))
	route(s, op("setQuota", http.MethodPost, "/v1/orgs/{org}:set-quota", http.StatusOK, "Change an organization's limits; -1 removes one"),
		func(c *call, in *setQuotaInput) (engine.Org, error) {
			return s.Tenants.SetQuota(c, c.Caller, in.Org, in.Body, in.key(c))
		})
	route(s, op("removeOrg", http.MethodDelete, "/v1/orgs/{org}", http.StatusOK, "Remove an organization, with its users and tokens"),
		func(c *call, in *removeOrgInput) (acknowledgement, error) {
			return s.Tenants.RemoveOrg(c, c.Caller, in.Org, in.Force)
		})
	route(s, get("listUsers", "/v1/orgs/{org}/users", "List an organization's users"),
		func(c *call, in *listUsersInput) (engine.Page[engine.User], error) {
			return s.Tenants.Users(c, c.Caller, in.page(), in.Org)
		})
	route(s, op("removeUser", http.MethodDelete, "/v1/orgs/{org}/users/{user}", http.StatusOK, "Remove a user, with their tokens and secrets"),
		func(c *call, in *removeUserInput) (acknowledgement, error) {
			return s.Tenants.RemoveUser(c, c.Caller, in.Org, in.User)
		})
}
