package store

import (
	"context"
	"database/sql"
	"errors"
	"reflect"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// MaxSecretsPerOrg bounds a list of secrets.
const MaxSecretsPerOrg = 10_000

// isSecret matches the row whose SecretRef is the first four arguments.
const isSecret = `secrets.org_id = $1 AND secrets.name = $2 AND scope = $3 AND user_name = $4`

func (r SecretRef) args(more ...any) []any {
	return append([]any{r.Org, r.Name, r.Scope, r.User}, more...)
}

// SetSecret lets edit change a secret, which has only its names if it is new.
// Where that changes a sandbox's bindings, its network revision rises in the same commit.
func (s *Store) SetSecret(ctx context.Context, ref SecretRef, edit func(*Secret) error) (secret Secret, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.lockSecrets(ref.Org); err != nil {
			return err
		}
		before, err := scanSecret(t.row(`SELECT `+secretColumns+` FROM secrets WHERE `+isSecret, ref.args()...))
		if errors.Is(err, sql.ErrNoRows) {
			before = Secret{Org: ref.Org, Secret: engine.Secret{Name: ref.Name, Scope: ref.Scope, User: ref.User, CreatedAt: t.now.time()}}
			err = t.admitSecret(ref)
		}
		if err != nil {
			return err
		}
		secret = before
		if err := edit(&secret); err != nil {
			return err
		}
		t.announce(SecretsTopic(ref.Org))
		secret.UpdatedAt = t.now.time()
		err = t.putSecret(secret)
		if err != nil || (secret.Header == before.Header && secret.In == before.In && reflect.DeepEqual(secret.Hosts, before.Hosts)) {
			return err
		}
		return t.reviseNetworks(ref)
	})
	return secret, err
}

func (t *transaction) putSecret(s Secret) error {
	return t.exec(`
		INSERT INTO secrets (org_id, name, scope, user_name, hosts, header, format, rate, sealed, created_at, updated_at, places, e2b)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, $11, $12)
		ON CONFLICT (org_id, name, scope, user_name)
		DO UPDATE SET hosts = $5, header = $6, format = $7, rate = $8, sealed = $9, updated_at = $10, places = $11, e2b = $12`,
		s.Ref().args(asJSON(&s.Hosts), s.Header, s.Format, s.Rate, asJSON(&s.Sealed), t.now, asJSON(&s.In), asJSON(&s.E2B))...)
}

// admitSecret checks the limits for a new secret. A secret of a sandbox's own scope is given to that sandbox.
func (t *transaction) admitSecret(ref SecretRef) error {
	var inOrg, inScope int
	err := t.row(`SELECT COUNT(*), COUNT(CASE WHEN scope = $2 THEN 1 END) FROM secrets WHERE org_id = $1`, ref.Org, ref.Scope).Scan(&inOrg,
		&inScope)
	if err != nil {
		return err
	}
	sandbox, isSandbox := ref.Scope.Sandbox()
	if inOrg >= MaxSecretsPerOrg || (isSandbox && inScope >= engine.MaxSecretsPerSandbox) {
		return problem.TooManySecrets(MaxSecretsPerOrg, engine.MaxSecretsPerSandbox)
	}
	if !isSandbox {
		return nil
	}
	if _, err := t.lock(ref.Org, sandbox); err != nil {
		return err
	}
	t.announce(SandboxTopic(sandbox))
	return t.bind(sandbox, ref.Name, false)
}

// DeleteSecret removes a secret, and raises the network revision of the sandboxes that had it.
func (s *Store) DeleteSecret(ctx context.Context, ref SecretRef) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.lockSecrets(ref.Org); err != nil {
			return err
		}
		if err := t.reviseNetworks(ref); err != nil {
			return err
		}
		t.announce(SecretsTopic(ref.Org))
		return t.mustAffect(problem.NoSuchSecret(ref.Name, ref.Scope), `DELETE FROM secrets WHERE `+isSecret, ref.args()...)
	})
}

// reviseNetworks raises the revision of each sandbox to which this secret is the nearest of its name.
func (t *transaction) reviseNetworks(ref SecretRef) error {
	_, err := t.announceEach(`
		UPDATE sandboxes SET network_revision = network_revision + 1
		WHERE org_id = $1 AND deleted_at IS NULL AND id IN (SELECT sandbox_id FROM secret_bindings WHERE name = $2)
		AND $4 IN ('', created_by) AND $3 = (
			SELECT scope FROM secret_bindings b JOIN secrets ON `+isBound+` WHERE b.sandbox_id = sandboxes.id AND b.name = $2 `+nearestFirst+`)
		RETURNING id`, ref.args()...)
	return err
}

// AwaitingSecret lists the sandboxes in the secret's scope that have its name, and whose stored network is not yet in force.
func (s *Store) AwaitingSecret(ctx context.Context, ref SecretRef) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID], `
		SELECT id FROM secret_bindings b JOIN sandboxes ON id = b.sandbox_id
		WHERE org_id = $1 AND b.name = $2 AND $3 IN ('org', 'user', 'sandbox:' || id) AND $4 IN ('', created_by)
		AND deleted_at IS NULL AND network_in_force <> network_revision`, ref.args()...)
}

// dropSecrets removes the secrets of a deleted sandbox's own scope.
func (t *transaction) dropSecrets(sandbox engine.SandboxID) error {
	owners, err := collect(t, scanOne[OrgID], `DELETE FROM secrets WHERE scope = $1 RETURNING org_id`, engine.SandboxScope(sandbox))
	if len(owners) > 0 {
		t.announce(SecretsTopic(owners[0]))
	}
	return err
}
