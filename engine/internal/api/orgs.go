package api

import (
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func (s *Server) orgRoutes() {
	route(s, get("listOrgs", "/v1/orgs", "List the caller's organization, or for the administrator all"), s.listOrgs)
	route(s, op("setQuota", http.MethodPost, "/v1/orgs/{org}:set-quota", http.StatusOK, "Change an organization's limits; -1 removes one"), s.setQuota)
}

func (s *Server) listOrgs(c *call, in *PageParams) (engine.Page[engine.Org], error) {
	after, err := parseCursor(*in, engine.ParseOrgName)
	if err != nil {
		return engine.Page[engine.Org]{}, err
	}
	orgs, err := s.Store.Orgs(c, store.OrgQuery{Name: c.reach().Org, After: after, Limit: in.size() + 1})
	return pageOf(*in, orgs, func(last engine.Org) string { return string(last.Name) }), err
}

type setQuotaInput struct {
	Org string `path:"org"`
	KeyParam
	Body engine.Quota
}

func (s *Server) setQuota(c *call, in *setQuotaInput) (engine.Org, error) {
	if err := c.requireAdmin("set a quota"); err != nil {
		return engine.Org{}, err
	}
	name, err := engine.ParseOrgName(in.Org)
	if err != nil {
		return engine.Org{}, err
	}
	return once(s, c, in.KeyParam, in.Body, func(seed) (engine.Org, error) {
		if err := s.Store.SetQuota(c, name, in.Body); err != nil {
			return engine.Org{}, err
		}
		orgs, err := s.Store.Orgs(c, store.OrgQuery{Name: name, Limit: 1})
		if err != nil {
			return engine.Org{}, err
		}
		return orgs[0], nil
	})
}
