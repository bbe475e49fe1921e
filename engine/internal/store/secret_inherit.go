package store

import (
	"slices"

	"example.com/space/engine"
)

// Reseal returns a secret's value, sealed for another scope.
type Reseal func(secret Secret, scope engine.SecretScope) ([]byte, error)

// placeholders returns a sandbox's by name, and first makes those that its start has not yet made. The transaction must hold lockSecrets.
func (t *transaction) placeholders(sandbox engine.SandboxID) (map[string]string, error) {
	settings, err := scanJSON[Settings](t.row(selectSettings, sandbox))
	for i := 0; err == nil && i < len(settings.Secrets); i++ {
		err = t.bind(sandbox, settings.Secrets[i], true)
	}
	if err != nil {
		return nil, err
	}
	scan := func(row scanner) (b binding, err error) {
		err = row.Scan(&b.name, &b.placeholder)
		return b, err
	}
	bindings, err := collect(t, scan, `SELECT name, placeholder FROM secret_bindings WHERE sandbox_id = $1`, sandbox)
	placeholders := map[string]string{}
	for _, b := range bindings {
		placeholders[b.name] = b.placeholder
	}
	return placeholders, err
}

// inheritPlaceholders gives a new sandbox those that the processes in its snapshot hold.
// One works only if its name is requested, or set for the sandbox.
func (t *transaction) inheritPlaceholders(sandbox NewSandbox) error {
	var placeholders map[string]string
	if err := t.row(`SELECT placeholders FROM snapshots WHERE id = $1`, sandbox.Origin.Snapshot).Scan(asJSON(&placeholders)); err != nil {
		return err
	}
	for name, placeholder := range placeholders {
		err := t.exec(`INSERT INTO secret_bindings (sandbox_id, name, placeholder, requested) VALUES ($1, $2, $3, $4)`,
			sandbox.ID, name, placeholder, slices.Contains(sandbox.Settings.Secrets, name))
		if err != nil {
			return err
		}
	}
	return nil
}

// copySecret gives a child its own copy of a secret of its parent's scope. The transaction must hold lockSecrets.
func (t *transaction) copySecret(secret Secret, child engine.SandboxID, reseal Reseal) error {
	ref := secret.Ref()
	ref.Scope = engine.SandboxScope(child)
	sealed, err := reseal(secret, ref.Scope)
	if err == nil {
		err = t.admitSecret(ref)
	}
	if err != nil {
		return err
	}
	t.announce(SecretsTopic(ref.Org))
	secret.Scope, secret.Sealed = ref.Scope, sealed
	return t.putSecret(secret)
}
