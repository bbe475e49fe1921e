package store

import (
	"cmp"
	"context"

	"example.com/space/engine"
)

// SandboxEnv returns what a sandbox, or else its template, sets a variable to. It checks no ownership.
func (s *Store) SandboxEnv(ctx context.Context, id engine.SandboxID, name string) (string, error) {
	var settings Settings
	err := s.row(ctx, `SELECT settings FROM sandboxes WHERE id = $1`, id).Scan(asJSON(&settings))
	return cmp.Or(settings.Env[name], settings.Template.Manifest.Config.Env[name]), err
}
