package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// BuildBindings lists by name the secrets of a build that the user creates. Placeholders are the same from build to build,
// since a cached step may have written one to a file.
func (s *Store) BuildBindings(ctx context.Context, org OrgID, user engine.UserName, names []string) ([]workerapi.SecretBinding, error) {
	var bindings []workerapi.SecretBinding
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		secret, _, err := s.nearestSecret(ctx, org, user, name)
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256([]byte(string(org) + "/" + name))
		placeholder := fmt.Sprintf("%s%x", placeholderPrefix, sum[:13])
		bindings = append(bindings, workerapi.SecretBinding{
			Name: name, Placeholder: placeholder, Hosts: secret.Hosts, Header: secret.Header, In: secret.In, Owner: secret.User,
		})
	}
	return bindings, nil
}

// BuildSecret returns the secret of a name that a build has been given. One that has ended has no secrets, unless a
// shell can be opened in it.
func (s *Store) BuildSecret(ctx context.Context, build Build, name string) (secret Secret, found bool, err error) {
	if build.State.Done() && (build.Failure == nil || !build.Failure.Debuggable) || !slices.Contains(build.Secrets, name) {
		return Secret{}, false, nil
	}
	secret, found, err = s.nearestSecret(ctx, build.Org, build.CreatedBy, name)
	if found && secret.Scope == engine.ScopeUser && secret.CreatedAt.After(build.CreatedAt) {
		// The build was given the cache that all users can write, so it keeps the organization's secret.
		return s.nearestSecret(ctx, build.Org, "", name)
	}
	return secret, found, err
}

func (s *Store) nearestSecret(ctx context.Context, org OrgID, user engine.UserName, name string) (secret Secret, found bool, err error) {
	secret, err = scanSecret(s.row(ctx, `
		SELECT `+secretColumns+` FROM secrets WHERE org_id = $1 AND name = $2 AND scope IN ('org', 'user') AND user_name IN ('', $3) `+nearestFirst,
		org, name, user))
	if errors.Is(err, sql.ErrNoRows) {
		return Secret{}, false, nil
	}
	return secret, err == nil, err
}
