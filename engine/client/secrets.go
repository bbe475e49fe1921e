package client

import (
	"cmp"
	"context"
	"iter"
	"net/http"

	"example.com/space/engine"
)

const secretsPath = "/v1/secrets"

// SetSecret stores a secret, or gives it a new value. Running sandboxes use the new value from their next request.
func (c *Client) SetSecret(ctx context.Context, name string, secret engine.SetSecret) (engine.Secret, error) {
	if err := engine.ValidateSecretName(name); err != nil {
		return engine.Secret{}, err
	}
	if err := secret.Validate(); err != nil { // JSON would replace bytes that are not UTF-8
		return engine.Secret{}, err
	}
	return fetch[engine.Secret](ctx, c, c.api(http.MethodPut, secretsPath+"/"+name).withJSON(secret))
}

// Secrets lists the secrets of the organization, of its sandboxes and of the caller, without their values.
func (c *Client) Secrets(ctx context.Context) ([]engine.Secret, error) {
	return fetchAll[engine.Secret](ctx, c, c.api(http.MethodGet, secretsPath))
}

// DeleteSecret removes the secret of one scope.
func (c *Client) DeleteSecret(ctx context.Context, name string, scope engine.SecretScope) error {
	if err := engine.ValidateSecretName(name); err != nil {
		return err
	}
	r := c.api(http.MethodDelete, secretsPath+"/"+name).with("scope", string(cmp.Or(scope, engine.ScopeOrg)))
	return c.do(ctx, r)
}

// SecretAudit yields the uses and refusals of secrets, newest first. name and sandbox filter them, unless they are empty.
func (c *Client) SecretAudit(ctx context.Context, name string, sandbox engine.SandboxID) iter.Seq2[engine.SecretAuditRecord, error] {
	r := c.api(http.MethodGet, secretsPath+":audit")
	if name != "" {
		r.query.Set("name", name)
	}
	if sandbox != "" {
		r.query.Set("sandbox_id", string(sandbox))
	}
	return fetchEach[engine.SecretAuditRecord](ctx, c, r)
}
