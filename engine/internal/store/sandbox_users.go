package store

import (
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// A user-scoped secret is only ever given to a sandbox to which nobody but its owner has had access. Whichever comes
// first decides: a sandbox that has such a secret refuses other users, and one that another user has had access to is
// never given one. The table sandbox_users records that access, and copies of a sandbox inherit it.

// isUnshared matches a row of sandboxes to which only its creator has had access.
const isUnshared = `NOT EXISTS (SELECT 1 FROM sandbox_users WHERE sandbox_users.sandbox_id = sandboxes.id)`

// OtherUsers lists the users other than its creator who have had access to a sandbox.
func (s *Store) OtherUsers(ctx context.Context, sandbox engine.SandboxID) ([]engine.UserName, error) {
	return list(ctx, s, scanOne[engine.UserName], `SELECT user_name FROM sandbox_users WHERE sandbox_id = $1 ORDER BY user_name`, sandbox)
}

// AdmitUser must be called before a user runs code in a sandbox, sends it data or changes its settings.
// It fails with CodeForbidden if the sandbox has another user's secret, and otherwise records the access.
func (s *Store) AdmitUser(ctx context.Context, sandbox Sandbox, user engine.UserName) error {
	if user == sandbox.CreatedBy {
		return nil
	}
	if others, err := s.OtherUsers(ctx, sandbox.ID); err != nil || slices.Contains(others, user) {
		return err
	}
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.refuseIfPrivate(sandbox); err != nil {
			return err
		}
		return t.exec(`INSERT INTO sandbox_users (sandbox_id, user_name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, sandbox.ID, user)
	})
}

// AdmitCopy makes AdmitUser's check before a snapshot or a fork. It records nothing, since a copy leaves the sandbox unchanged.
func (s *Store) AdmitCopy(ctx context.Context, sandbox Sandbox, user engine.UserName) error {
	if user == sandbox.CreatedBy {
		return nil
	}
	return s.write(ctx, s.relaxed, func(t *transaction) error { return t.refuseIfPrivate(sandbox) })
}

// refuseIfPrivate leaves the organization's secrets locked, so that none is set before the caller's commit.
func (t *transaction) refuseIfPrivate(sandbox Sandbox) error {
	if err := t.lockSecrets(sandbox.Org); err != nil {
		return err
	}
	name, err := t.requestedUserSecret(sandbox.ID, isUnshared)
	if err != nil || name == "" {
		return err
	}
	return problem.SandboxIsPrivate(sandbox.Label(), name, sandbox.CreatedBy)
}

// requestedUserSecret returns a name that a sandbox was created with, and under which its creator has a user-scoped
// secret. It returns "" if there is none, or if the sandbox does not meet the condition.
func (t *transaction) requestedUserSecret(sandbox engine.SandboxID, condition string) (string, error) {
	settings, err := scanJSON[Settings](t.row(selectSettings, sandbox))
	if err != nil || len(settings.Secrets) == 0 {
		return "", err
	}
	names, err := collect(t, scanOne[string], `
		SELECT secrets.name FROM sandboxes JOIN secrets ON secrets.org_id = sandboxes.org_id AND user_name = created_by
		WHERE sandboxes.id = $1 AND `+condition+` ORDER BY secrets.name`, sandbox)
	if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(settings.Secrets, name) }); i >= 0 {
		return names[i], err
	}
	return "", err
}

// usersOfSandbox selects all who have had access to sandbox $2.
const usersOfSandbox = `
	SELECT created_by AS user_name FROM sandboxes WHERE id = $2 UNION SELECT user_name FROM sandbox_users WHERE sandbox_id = $2`

// recordSnapshotUsers gives a snapshot the users of its sandbox.
func (t *transaction) recordSnapshotUsers(snapshot engine.SnapshotID, sandbox engine.SandboxID) error {
	return t.exec(`
		INSERT INTO snapshot_users (snapshot_id, user_name) SELECT snapshots.id, user_name
		FROM snapshots CROSS JOIN (`+usersOfSandbox+`) AS users WHERE snapshots.id = $1 ON CONFLICT DO NOTHING`, snapshot, sandbox)
}

// inheritUsers gives a sandbox the users of the one that it is a copy of.
func (t *transaction) inheritUsers(sandbox, source engine.SandboxID) error {
	return t.addUsers(sandbox, usersOfSandbox, string(source))
}

// addUsers adds the users that a query selects, given source as $2.
func (t *transaction) addUsers(sandbox engine.SandboxID, query, source string) error {
	return t.exec(`
		INSERT INTO sandbox_users (sandbox_id, user_name) SELECT sandboxes.id, user_name
		FROM sandboxes CROSS JOIN (`+query+`) AS users WHERE sandboxes.id = $1 AND user_name <> created_by
		ON CONFLICT DO NOTHING`, sandbox, source)
}

// inheritSnapshotUsers gives a new sandbox the users of its snapshot, and refuses one that would then lack a secret that
// its creator asked for. Like any template, a published snapshot is trusted with the secrets that its user names.
func (t *transaction) inheritSnapshotUsers(sandbox NewSandbox) error {
	origin := sandbox.Origin
	if origin.Published && (origin.SecretsNamed || len(sandbox.Settings.Secrets) == 0) {
		return nil
	}
	err := t.addUsers(sandbox.ID, `SELECT user_name FROM snapshot_users WHERE snapshot_id = $2`, string(origin.Snapshot))
	if err != nil || !origin.SecretsNamed {
		return err
	}
	name, err := t.requestedUserSecret(sandbox.ID, "NOT "+isUnshared)
	if err != nil || name == "" {
		return err
	}
	return problem.SnapshotWasShared(origin.Snapshot, name)
}

// recordLateUsers passes on the users who were admitted between the request for a snapshot and its capture.
func (t *transaction) recordLateUsers(snapshot engine.SnapshotID, sandbox engine.SandboxID) error {
	if err := t.recordSnapshotUsers(snapshot, sandbox); err != nil {
		return err
	}
	waiting, err := collect(t, scanOne[engine.SandboxID], `
		SELECT sandbox_id FROM operations WHERE snapshot_id = $1 AND kind = $2 AND completed_at IS NULL`, snapshot, engine.OpCreateSandbox)
	for i := 0; err == nil && i < len(waiting); i++ {
		err = t.inheritUsers(waiting[i], sandbox)
	}
	return err
}

// WithheldFrom lists the sandboxes that would have a user-scoped secret, had no other user had access to them.
func (s *Store) WithheldFrom(ctx context.Context, ref SecretRef) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID], `
		SELECT id FROM secret_bindings b JOIN sandboxes ON id = b.sandbox_id
		WHERE org_id = $1 AND b.name = $2 AND b.requested AND created_by = $3 AND deleted_at IS NULL AND NOT `+isUnshared+`
		ORDER BY id`, ref.Org, ref.Name, ref.User)
}
