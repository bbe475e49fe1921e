package store

import (
	"cmp"
	"context"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// removedOrgMark and its id are the name of a removed organization, whose row stays for the records that refer to it.
const removedOrgMark = "~"

// OrgID returns the id of the organization with that name.
func (s *Store) OrgID(ctx context.Context, name engine.OrgName) (OrgID, error) {
	id, err := scanOne[OrgID](s.row(ctx, `SELECT id FROM organizations WHERE name = $1`, name))
	return id, ifNoRows(err, problem.NoSuchOrg(name))
}

// Users lists an organization's users by name, starting after the given one.
func (s *Store) Users(ctx context.Context, org OrgID, after engine.UserName, limit int) ([]engine.User, error) {
	scan := func(row scanner) (user engine.User, err error) {
		err = row.Scan(&user.Name, &user.Tokens, &user.Sandboxes)
		return user, err
	}
	return list(ctx, s, scan, `
		SELECT name, (SELECT COUNT(*) FROM tokens WHERE org_id = $1 AND user_name = users.name),
			(SELECT COUNT(*) FROM sandboxes WHERE org_id = $1 AND created_by = users.name AND deleted_at IS NULL)
		FROM users WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3`, org, after, limit)
}

// RemoveUser deletes a user with their tokens and user-scoped secrets, and returns those secrets. What they created stays,
// under a name that no later user can have, so that it never gets such a user's secrets.
func (s *Store) RemoveUser(ctx context.Context, org OrgID, user engine.UserName) (secrets []SecretRef, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		err := t.lockSecrets(org)
		if err != nil {
			return err
		}
		secrets, err = collect(t, func(row scanner) (SecretRef, error) {
			secret, err := scanSecret(row)
			return secret.Ref(), err
		}, `SELECT `+secretColumns+` FROM secrets WHERE org_id = $1 AND user_name = $2`, org, user)
		for _, ref := range secrets {
			err = cmp.Or(err, t.reviseNetworks(ref))
		}
		former := fmt.Sprintf("%s (removed %s)", user, t.now.time().UTC().Format("2006-01-02 15:04:05.000"))
		for _, change := range []string{
			`UPDATE sandboxes SET created_by = $3 WHERE org_id = $1 AND created_by = $2`,
			`UPDATE builds SET created_by = $3 WHERE org_id = $1 AND created_by = $2`,
			`UPDATE sandbox_users SET user_name = $3 WHERE user_name = $2 AND sandbox_id IN (SELECT id FROM sandboxes WHERE org_id = $1)`,
			`UPDATE snapshot_users SET user_name = $3 WHERE user_name = $2 AND snapshot_id IN (SELECT id FROM snapshots WHERE org_id = $1)`,
		} {
			err = cmp.Or(err, t.exec(change, org, user, former))
		}
		t.announce(TopicTokens, SecretsTopic(org))
		return cmp.Or(err,
			t.exec(`DELETE FROM secrets WHERE org_id = $1 AND user_name = $2`, org, user),
			t.exec(`DELETE FROM tokens WHERE org_id = $1 AND user_name = $2`, org, user),
			t.mustAffect(problem.NoSuchUser(user), `DELETE FROM users WHERE org_id = $1 AND name = $2`, org, user))
	})
	return secrets, err
}

// Holdings counts what users have stored.
type Holdings struct{ Sandboxes, Snapshots, Volumes, Templates, Secrets int }

func (h Holdings) String() string {
	return fmt.Sprintf("sandboxes: %d, snapshots: %d, volumes: %d, templates: %d, secrets: %d",
		h.Sandboxes, h.Snapshots, h.Volumes, h.Templates, h.Secrets)
}

// selectHoldings counts for organization $1, or for all if that is empty.
const selectHoldings = `SELECT
	(SELECT COUNT(*) FROM sandboxes WHERE $1 IN ('', org_id) AND deleted_at IS NULL),
	(SELECT COUNT(*) FROM snapshots WHERE $1 IN ('', org_id) AND hidden_at IS NULL),
	(SELECT COUNT(*) FROM volumes WHERE $1 IN ('', org_id) AND deleted_at IS NULL),
	(SELECT COUNT(*) FROM tags WHERE $1 IN ('', org_id)), (SELECT COUNT(*) FROM secrets WHERE $1 IN ('', org_id))`

func scanHoldings(row scanner) (h Holdings, err error) {
	err = row.Scan(&h.Sandboxes, &h.Snapshots, &h.Volumes, &h.Templates, &h.Secrets)
	return h, err
}

// Holdings counts what an organization has, or with "" what all have.
func (s *Store) Holdings(ctx context.Context, org OrgID) (Holdings, error) {
	return scanHoldings(s.row(ctx, selectHoldings, org))
}

// CloseOrg deletes an organization's users and tokens, and all else of it that needs no worker.
func (s *Store) CloseOrg(ctx context.Context, org OrgID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicTokens, TopicPools, TopicLeftovers)
		err := cmp.Or(s.exclude(t, releasesLock), t.lockSecrets(org), t.unstash(`org_id = $1`, org),
			t.exec(`UPDATE snapshots SET hidden_at = $2 WHERE org_id = $1 AND hidden_at IS NULL`, org, t.now))
		for _, table := range []string{"tokens", "users", "secrets", "pools", "tags"} {
			err = cmp.Or(err, t.exec(`DELETE FROM `+table+` WHERE org_id = $1`, org))
		}
		return err
	})
}

// RemoveOrg frees the name of an organization that has nothing left.
func (s *Store) RemoveOrg(ctx context.Context, org OrgID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.exec(`UPDATE organizations SET name = $2 || id WHERE id = $1`, org, removedOrgMark); err != nil {
			return err
		}
		left, err := scanHoldings(t.row(selectHoldings, org))
		if err == nil && left != (Holdings{}) {
			return problem.OrgStillHas(left)
		}
		return cmp.Or(err, t.exec(`DELETE FROM tokens WHERE org_id = $1`, org))
	})
}
