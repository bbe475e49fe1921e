package service

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

// E2BSecretPrefix starts the id of one of E2B's secrets, and no such secret's name.
const E2BSecretPrefix = "sec_"

// ListE2B returns the organization's secrets of store.ScopeE2B.
func (s *Secrets) ListE2B(ctx context.Context, caller Caller) ([]store.Secret, error) {
	return s.Store.E2BSecrets(ctx, caller.Org, "")
}

// GetE2B finds one by its id or its name.
func (s *Secrets) GetE2B(ctx context.Context, caller Caller, ref string) (store.Secret, error) {
	all, err := s.ListE2B(ctx, caller)
	if err != nil {
		return store.Secret{}, err
	}
	if i := slices.IndexFunc(all, func(one store.Secret) bool { return one.E2B.ID == ref || one.Name == strings.ToLower(ref) }); i >= 0 {
		return all[i], nil
	}
	return store.Secret{}, noE2BSecret(ref)
}

func noE2BSecret(ref string) error {
	return engine.Errorf(engine.CodeNotFound, "secret %.128q does not exist", ref)
}

// CreateE2B stores the first version of one.
func (s *Secrets) CreateE2B(ctx context.Context, caller Caller, name, value string, metadata map[string]string) (store.Secret, error) {
	return vault.SetE2B(ctx, s.Store, s.Key, caller.Org, name, value, func(old *store.E2BDetails) (*store.E2BDetails, error) {
		if old != nil {
			return nil, engine.Errorf(engine.CodeConflict, "secret %s exists: update it, or choose another name", name)
		}
		id := E2BSecretPrefix + strings.ReplaceAll(uuid.Must(uuid.NewV7()).String(), "-", "")
		return &store.E2BDetails{ID: id, Version: 1, Metadata: metadata}, nil
	})
}

// UpdateE2B stores the next version of one. Nil metadata keeps what it has.
func (s *Secrets) UpdateE2B(ctx context.Context, caller Caller, ref, value string, metadata map[string]string) (store.Secret, error) {
	secret, err := s.GetE2B(ctx, caller, ref)
	if err != nil {
		return secret, err
	}
	return vault.SetE2B(ctx, s.Store, s.Key, caller.Org, secret.Name, value, func(old *store.E2BDetails) (*store.E2BDetails, error) {
		if old == nil {
			return nil, noE2BSecret(ref)
		}
		next := *old
		if next.Version++; metadata != nil {
			next.Metadata = metadata
		}
		return &next, nil
	})
}

// DeleteE2B removes one. A request whose rule names it is then refused.
func (s *Secrets) DeleteE2B(ctx context.Context, caller Caller, ref string) error {
	secret, err := s.GetE2B(ctx, caller, ref)
	if err != nil {
		return err
	}
	return s.Store.DeleteSecret(ctx, secret.Ref())
}
