package api

import "example.com/space/engine"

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
