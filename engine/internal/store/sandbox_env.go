package store

import (
	"cmp"
	"context"

	"example.com/space/engine"
)

// SandboxEnv returns what a sandbox, or else its template, sets a variable to. It checks no ownership.
func (s *Store) SandboxEnv(ctx context.Context, id engine.SandboxID, name string) (string, error) {
	settings, err := scanJSON[Settings](s.row(ctx, selectSettings, id))
	return cmp.Or(settings.Env[name], settings.Template.Manifest.Config.Env[name]), err
}
