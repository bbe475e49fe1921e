package api

import (
	"cmp"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

func (s *Server) secretRoutes() {
	const path = "/v1/secrets"
	route(s, op("setSecret", http.MethodPut, path+"/{name}", http.StatusOK, "Store a secret, or give it a new value"), s.setSecret)
	route(s, op("deleteSecret", http.MethodDelete, path+"/{name}", http.StatusOK, "Remove a secret from one scope"), s.deleteSecret)
	route(s, get("listSecrets", path, "List secrets, without their values"), s.listSecrets)
	route(s, get("auditSecrets", path+":audit", "List the uses and refusals of secrets, newest first"), s.auditSecrets)
}

// secretRef names one of the caller's secrets.
func (c *call) secretRef(name string, scope engine.SecretScope) (store.SecretRef, error) {
	scope, err := engine.ParseSecretScope(string(scope))
	ref := store.SecretRef{Org: c.Org, Name: name, Scope: scope}
	if scope == engine.ScopeUser {
		ref.User = c.Owner.User
	}
	return ref, cmp.Or(engine.ValidateSecretName(name), err)
}

type setSecretInput struct {
	Name string `path:"name"`
	Body engine.SetSecret
}

// setSecret takes no idempotency key: a key's fingerprint would be a plain hash of the value, and a repeat is harmless.
func (s *Server) setSecret(c *call, in *setSecretInput) (engine.Secret, error) {
	ref, err := c.secretRef(in.Name, in.Body.Scope)
	if err == nil {
		err = s.admitToScope(c, ref.Scope)
	}
	if err != nil {
		return engine.Secret{}, err
	}
	secret, err := vault.Set(c, s.Store, s.Key, ref, in.Body)
	if err == nil && ref.Scope == engine.ScopeUser {
		secret.WithheldFrom, err = s.Store.WithheldFrom(c, ref)
	}
	if err != nil {
		return engine.Secret{}, err
	}
	return secret, s.pushSecret(c, ref)
}

type deleteSecretInput struct {
	Name  string             `path:"name"`
	Scope engine.SecretScope `query:"scope" doc:"org (the default), user, or sandbox:<id>."`
}

func (s *Server) deleteSecret(c *call, in *deleteSecretInput) (acknowledgement, error) {
	ref, err := c.secretRef(in.Name, in.Scope)
	if err == nil {
		err = s.admitToScope(c, ref.Scope)
	}
	if err != nil {
		return acknowledgement{}, err
	}
	// A secret that is already gone may be the retry of a removal that never reached a worker.
	if err = s.Store.DeleteSecret(c, ref); err == nil || engine.CodeOf(err) == engine.CodeNotFound {
		err = cmp.Or(s.pushSecret(c, ref), err)
	}
	return acknowledgement{OK: true}, err
}

// pushSecret returns once the sandboxes that a change to the secret affects are under it. One that fails stops no other.
func (s *Server) pushSecret(c *call, ref store.SecretRef) error {
	const atOnce = 16
	sandboxes, err := s.Store.AwaitingSecret(c, ref)
	if err != nil {
		return err
	}
	var pushes errgroup.Group
	pushes.SetLimit(atOnce)
	for _, id := range sandboxes {
		pushes.Go(func() error { return s.pushNetwork(c, id) })
	}
	return pushes.Wait()
}

func (s *Server) listSecrets(c *call, in *PageParams) (engine.Page[engine.Secret], error) {
	position := func(secret engine.Secret) string { return secret.Name + "." + string(secret.Scope) }
	secrets, err := s.Store.Secrets(c, c.Org, c.Owner.User)
	secrets = slices.DeleteFunc(secrets, func(secret engine.Secret) bool { return position(secret) <= in.Cursor })
	slices.SortFunc(secrets, func(a, b engine.Secret) int { return cmp.Compare(position(a), position(b)) })
	return pageOf(*in, secrets, position), err
}

type auditSecretsInput struct {
	PageParams
	Name    string `query:"name"`
	Sandbox string `query:"sandbox_id"`
}

func (s *Server) auditSecrets(c *call, in *auditSecretsInput) (page engine.Page[engine.SecretAuditRecord], err error) {
	query := store.AuditQuery{Name: in.Name, Limit: in.size() + 1}
	query.Before, err = parseCursor(in.PageParams, engine.ParseSecretAuditID)
	if err == nil && in.Name != "" {
		err = engine.ValidateSecretName(in.Name)
	}
	if err == nil && in.Sandbox != "" {
		query.Sandbox, err = engine.ParseSandboxID(in.Sandbox)
	}
	if err != nil {
		return page, err
	}
	records, err := s.Store.SecretAudit(c, c.Org, query)
	return pageOf(in.PageParams, records, func(last engine.SecretAuditRecord) string { return string(last.ID) }), err
}

// checkSecrets fails unless a sandbox that the caller creates can have all these secrets.
func (s *Server) checkSecrets(c *call, names []string) error {
	if len(names) > engine.MaxSecretsPerSandbox {
		return invalid("%d secrets are too many for a sandbox: the limit is %d", len(names), engine.MaxSecretsPerSandbox)
	}
	for _, name := range names {
		if err := engine.ValidateSecretName(name); err != nil {
			return err
		}
		found, err := s.Store.HasSecret(c, c.Org, c.Owner.User, name)
		if err != nil {
			return err
		}
		if !found {
			return engine.Errorf(engine.CodeNotFound, "secret %[1]s does not exist: store it with `space secret set %[1]s --host HOST`", name)
		}
	}
	return nil
}
