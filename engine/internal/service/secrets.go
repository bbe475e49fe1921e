package service

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

// Secrets stores the credentials that the gateway adds to sandboxes' requests.
type Secrets struct {
	*shared
	networks *Networks
}

// refToChange names one of the caller's secrets. One in a sandbox's scope changes that sandbox's environment and
// network, so the caller must be admitted to the sandbox.
func (s *Secrets) refToChange(ctx context.Context, caller Caller, name string, scope engine.SecretScope) (store.SecretRef, error) {
	scope, err := engine.ParseSecretScope(string(scope))
	ref := store.SecretRef{Org: caller.Org, Name: name, Scope: scope}
	if scope == engine.ScopeUser {
		ref.User = caller.Owner.User
	}
	err = cmp.Or(engine.ValidateSecretName(name), err)
	if id, isSandbox := scope.Sandbox(); isSandbox && err == nil {
		_, err = s.admit(ctx, caller, id)
	}
	return ref, err
}

// Set stores a secret or gives it a new value. It takes no key: a key's fingerprint would be a plain hash of the value,
// and a repeat is harmless.
func (s *Secrets) Set(ctx context.Context, caller Caller, name string, request engine.SetSecret) (engine.Secret, error) {
	ref, err := s.refToChange(ctx, caller, name, request.Scope)
	if err != nil {
		return engine.Secret{}, err
	}
	secret, err := vault.Set(ctx, s.Store, s.Key, ref, request)
	if err == nil && ref.Scope == engine.ScopeUser {
		secret.WithheldFrom, err = s.Store.WithheldFrom(ctx, ref)
	}
	if err != nil {
		return engine.Secret{}, err
	}
	return secret, s.push(ctx, ref)
}

// Delete removes a secret from one scope.
func (s *Secrets) Delete(ctx context.Context, caller Caller, name string, scope engine.SecretScope) (Acknowledgement, error) {
	ref, err := s.refToChange(ctx, caller, name, scope)
	if err != nil {
		return Acknowledgement{}, err
	}
	// A secret that is already gone may be the retry of a removal that never reached a worker.
	if err = s.Store.DeleteSecret(ctx, ref); err == nil || engine.CodeOf(err) == engine.CodeNotFound {
		err = cmp.Or(s.push(ctx, ref), err)
	}
	return Acknowledgement{OK: true}, err
}

// push returns once a change to a secret is in force in the sandboxes that it affects. One failure stops no other push.
func (s *Secrets) push(ctx context.Context, ref store.SecretRef) error {
	const atOnce = 16
	sandboxes, err := s.Store.AwaitingSecret(ctx, ref)
	if err != nil {
		return err
	}
	var pushes errgroup.Group
	pushes.SetLimit(atOnce)
	for _, id := range sandboxes {
		pushes.Go(func() error { return s.networks.push(ctx, id) })
	}
	return pushes.Wait()
}

// List returns the secrets that the caller can use, without their values.
func (s *Secrets) List(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Secret], error) {
	position := func(secret engine.Secret) string { return secret.Name + "." + string(secret.Scope) }
	secrets, err := s.Store.Secrets(ctx, caller.Org, caller.Owner.User)
	secrets = slices.DeleteFunc(secrets, func(secret engine.Secret) bool { return position(secret) <= page.Cursor })
	slices.SortFunc(secrets, func(a, b engine.Secret) int { return cmp.Compare(position(a), position(b)) })
	return pageOf(page, secrets, position), err
}

// Audit returns the uses and refusals of a secret in a sandbox, newest first. An empty name or sandbox selects all.
func (s *Secrets) Audit(
	ctx context.Context, caller Caller, page Page, name string, sandbox engine.SandboxID,
) (none engine.Page[engine.SecretAuditRecord], err error) {
	query := store.AuditQuery{Name: name, Limit: page.size() + 1}
	query.Before, err = parseCursor(page, engine.ParseSecretAuditID)
	if err == nil && name != "" {
		err = engine.ValidateSecretName(name)
	}
	if err == nil && sandbox != "" {
		query.Sandbox, err = engine.ParseSandboxID(string(sandbox))
	}
	if err != nil {
		return none, err
	}
	records, err := s.Store.SecretAudit(ctx, caller.Org, query)
	return pageOf(page, records, func(last engine.SecretAuditRecord) string { return string(last.ID) }), err
}

// check fails unless a sandbox that the caller creates can have all these secrets.
func (s *Secrets) check(ctx context.Context, caller Caller, names []string) error {
	if len(names) > engine.MaxSecretsPerSandbox {
		return invalid("%d secrets are too many for a sandbox: the limit is %d", len(names), engine.MaxSecretsPerSandbox)
	}
	for _, name := range names {
		if err := engine.ValidateSecretName(name); err != nil {
			return err
		}
		found, err := s.Store.HasSecret(ctx, caller.Org, caller.Owner.User, name)
		if err != nil {
			return err
		}
		if !found {
			return engine.Errorf(engine.CodeNotFound, "secret %[1]s does not exist: store it with `space secret set %[1]s --host HOST`", name)
		}
	}
	return nil
}
