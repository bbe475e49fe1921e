package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// placeholderPrefix and the random text behind it need no escaping in a URL, a header or a shell.
const placeholderPrefix = "space-secret-placeholder-"

const (
	// isBound matches the secrets that a binding b of a row of sandboxes may stand for.
	isBound = `secrets.org_id = sandboxes.org_id AND secrets.name = b.name
		AND (secrets.user_name = '' OR (secrets.user_name = sandboxes.created_by AND ` + isUnshared + `))
		AND (scope = 'sandbox:' || sandboxes.id OR (b.requested AND scope IN ('org', 'user')))`
	nearestFirst = `ORDER BY CASE scope WHEN 'org' THEN 2 WHEN 'user' THEN 1 ELSE 0 END LIMIT 1`
)

// BoundSecret returns the nearest secret of a name that the sandbox has been given.
func (s *Store) BoundSecret(ctx context.Context, sandbox engine.SandboxID, name string) (secret Secret, found bool, err error) {
	secret, err = scanSecret(s.row(ctx, `
		SELECT `+secretColumns+` FROM secret_bindings b JOIN sandboxes ON sandboxes.id = b.sandbox_id JOIN secrets ON `+isBound+`
		WHERE b.sandbox_id = $1 AND b.name = $2 AND deleted_at IS NULL `+nearestFirst, sandbox, storable(name)))
	if errors.Is(err, sql.ErrNoRows) {
		return Secret{}, false, nil
	}
	return secret, err == nil, err
}

type binding struct {
	name, placeholder string
	requested         bool
}

// Bindings lists by name the secrets that a sandbox was created with, and those of its own scope.
// The first call makes the placeholders, so it cannot be made inside a transaction.
func (s *Store) Bindings(ctx context.Context, sandbox engine.SandboxID) ([]workerapi.SecretBinding, error) {
	stored, err := s.bindRequested(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	var bindings []workerapi.SecretBinding
	for _, b := range stored {
		secret, found, err := s.BoundSecret(ctx, sandbox, b.name)
		if err != nil {
			return nil, err
		}
		if found || b.requested {
			bindings = append(bindings,
				workerapi.SecretBinding{Name: b.name, Placeholder: b.placeholder, Hosts: secret.Hosts, Header: secret.Header, In: secret.In})
		}
	}
	slices.SortFunc(bindings, func(a, b workerapi.SecretBinding) int { return strings.Compare(a.Name, b.Name) })
	return bindings, nil
}

// bindRequested returns the sandbox's bindings, once each name that it was created with has one.
func (s *Store) bindRequested(ctx context.Context, sandbox engine.SandboxID) ([]binding, error) {
	var org OrgID
	var settings Settings
	err := s.row(ctx, `SELECT org_id, settings FROM sandboxes WHERE id = $1`, sandbox).Scan(&org, asJSON(&settings))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, problem.NoSuchSandbox(sandbox)
	}
	if err != nil {
		return nil, err
	}
	stored, err := s.storedBindings(ctx, sandbox)
	missing := slices.DeleteFunc(settings.Secrets, func(name string) bool {
		return slices.ContainsFunc(stored, func(b binding) bool { return b.name == name && b.requested })
	})
	if err != nil || len(missing) == 0 {
		return stored, err
	}
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.lockSecrets(org); err != nil {
			return err
		}
		_, err := t.placeholders(sandbox)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.storedBindings(ctx, sandbox)
}

func (s *Store) storedBindings(ctx context.Context, sandbox engine.SandboxID) ([]binding, error) {
	scan := func(row scanner) (b binding, err error) {
		err = row.Scan(&b.name, &b.placeholder, &b.requested)
		return b, err
	}
	return list(ctx, s, scan, `SELECT name, placeholder, requested FROM secret_bindings WHERE sandbox_id = $1`, sandbox)
}

// bind keeps the placeholder that the name already has.
func (t *transaction) bind(sandbox engine.SandboxID, name string, requested bool) error {
	return t.exec(`
		INSERT INTO secret_bindings (sandbox_id, name, placeholder, requested) VALUES ($1, $2, $3, $4)
		ON CONFLICT (sandbox_id, name) DO UPDATE SET requested = secret_bindings.requested OR excluded.requested`,
		sandbox, name, placeholderPrefix+strings.ToLower(rand.Text()), requested)
}
