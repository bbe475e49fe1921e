package api

import (
	"net/http"

	"example.com/space/engine"
)

type setSecretInput struct {
	Name string `path:"name"`
	Body engine.SetSecret
}

type deleteSecretInput struct {
	Name  string             `path:"name"`
	Scope engine.SecretScope `query:"scope" doc:"org (the default), user, or sandbox:<id>."`
}

type auditSecretsInput struct {
	PageParams
	Name    string           `query:"name"`
	Sandbox engine.SandboxID `query:"sandbox_id"`
}

func (s *Server) secretRoutes() {
	const path = "/v1/secrets"
	route(s, op("setSecret", http.MethodPut, path+"/{name}", http.StatusOK, "Store a secret, or give it a new value"),
		func(c *call, in *setSecretInput) (engine.Secret, error) {
			return s.Secrets.Set(c, c.Caller, in.Name, in.Body)
		})
	route(s, op("deleteSecret", http.MethodDelete, path+"/{name}", http.StatusOK, "Remove a secret from one scope"),
		func(c *call, in *deleteSecretInput) (acknowledgement, error) {
			return s.Secrets.Delete(c, c.Caller, in.Name, in.Scope)
		})
	route(s, get("listSecrets", path, "List secrets, without their values"), paged(s.Secrets.List))
	route(s, get("auditSecrets", path+":audit", "List the uses and refusals of secrets, newest first"),
		func(c *call, in *auditSecretsInput) (engine.Page[engine.SecretAuditRecord], error) {
			return s.Secrets.Audit(c, c.Caller, in.page(), in.Name, in.Sandbox)
		})
}
