package store

import (
	"context"

	"example.com/space/engine"
)

// SecretRef names one secret. User is empty but in the user's scope.
type SecretRef struct {
	Org   OrgID
	Name  string
	Scope engine.SecretScope
	User  engine.UserName
}

// Secret is a secret with its owner, and its value as the vault sealed it.
type Secret struct {
	engine.Secret
	Org    OrgID
	Sealed []byte
	// E2B is set in ScopeE2B alone.
	E2B *E2BDetails
}

// ScopeE2B holds the secrets of E2B's SDKs. They have no hosts, and reach a sandbox only through a rule that names them.
const ScopeE2B engine.SecretScope = "e2b"

// E2BDetails is what E2B's SDKs know of a secret besides its name.
type E2BDetails struct {
	ID       string            `json:"id"`
	Version  int               `json:"version"`
	Metadata map[string]string `json:"metadata"`
}

// E2BSecrets lists an organization's secrets of ScopeE2B, or with a name only that one.
func (s *Store) E2BSecrets(ctx context.Context, org OrgID, name string) ([]Secret, error) {
	return list(ctx, s, scanSecret, `SELECT `+secretColumns+` FROM secrets WHERE org_id = $1 AND scope = $2 AND $3 IN ('', name)`,
		org, ScopeE2B, storable(name))
}

// Ref names the secret.
func (s Secret) Ref() SecretRef {
	return SecretRef{Org: s.Org, Name: s.Name, Scope: s.Scope, User: s.User}
}

const secretColumns = `secrets.org_id, secrets.name, scope, user_name, hosts, header, format, rate, sealed, secrets.created_at,
	secrets.updated_at, places, e2b`

func scanSecret(row scanner) (Secret, error) {
	var s Secret
	var created, updated micros
	err := row.Scan(&s.Org, &s.Name, &s.Scope, &s.User, asJSON(&s.Hosts), &s.Header, &s.Format, &s.Rate, asJSON(&s.Sealed), &created,
		&updated, asJSON(&s.In), asJSON(&s.E2B))
	s.CreatedAt, s.UpdatedAt = created.time(), updated.time()
	return s, err
}

// Secrets lists the organization's secrets, less those of other users, in no order.
func (s *Store) Secrets(ctx context.Context, org OrgID, user engine.UserName) ([]engine.Secret, error) {
	scan := func(row scanner) (secret engine.Secret, err error) {
		var created, updated micros
		err = row.Scan(&secret.Name, &secret.Scope, &secret.User, asJSON(&secret.Hosts), &secret.Header, &secret.Format, &secret.Rate,
			&created, &updated, asJSON(&secret.In))
		secret.CreatedAt, secret.UpdatedAt = created.time(), updated.time()
		return secret, err
	}
	return list(ctx, s, scan, `
		SELECT name, scope, user_name, hosts, header, format, rate, created_at, updated_at, places FROM secrets
		WHERE org_id = $1 AND user_name IN ('', $2) AND scope <> $3`, org, user, ScopeE2B)
}

// HasSecret reports whether a sandbox that the user creates would find a secret of this name.
func (s *Store) HasSecret(ctx context.Context, org OrgID, user engine.UserName, name string) (bool, error) {
	return scanOne[bool](s.row(ctx,
		`SELECT EXISTS (SELECT 1 FROM secrets WHERE org_id = $1 AND name = $2 AND scope IN ('org', 'user') AND user_name IN ('', $3))`,
		org, name, user))
}

// lockSecrets makes changes to an organization's secrets and bindings take turns, so that none misses a sandbox.
func (t *transaction) lockSecrets(org OrgID) error {
	return t.exec(`UPDATE organizations SET max_sandboxes = max_sandboxes WHERE id = $1`, org)
}
