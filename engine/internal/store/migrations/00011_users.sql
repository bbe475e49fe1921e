-- +goose Up
-- The users other than its creator who have had access to a sandbox, or to one that it was copied from.
-- A sandbox with a row here is not given its creator's user-scoped secrets.
CREATE TABLE sandbox_users (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    user_name  TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, user_name)
);

-- All users who had access to a snapshot's sandbox before it was saved, its creator included.
CREATE TABLE snapshot_users (
    snapshot_id TEXT NOT NULL REFERENCES snapshots (id) ON DELETE CASCADE,
    user_name   TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, user_name)
);
-- If the record of a snapshot's sandbox is gone, any user of the organization may have created it.
INSERT INTO snapshot_users (snapshot_id, user_name)
SELECT snapshots.id, users.name FROM snapshots JOIN users ON users.org_id = snapshots.org_id
WHERE users.name = COALESCE((SELECT created_by FROM sandboxes WHERE sandboxes.id = snapshots.sandbox_id), users.name);

-- user_name created the sandbox or build. It stays empty in an older record whose sandbox or build is gone.
ALTER TABLE secret_audit ADD COLUMN user_name TEXT NOT NULL DEFAULT '';
ALTER TABLE secret_audit ADD COLUMN other_users TEXT NOT NULL DEFAULT 'null';
UPDATE secret_audit SET user_name = COALESCE(
    (SELECT created_by FROM sandboxes WHERE sandboxes.id = secret_audit.sandbox_id),
    (SELECT created_by FROM builds WHERE builds.id = secret_audit.sandbox_id), '');

-- These find a sandbox by its short id, and check that no deleted one had that text as its name.
CREATE INDEX sandboxes_by_short_id ON sandboxes (org_id, substr(id, length(id) - 7)) WHERE deleted_at IS NULL;
CREATE INDEX sandboxes_by_former_name ON sandboxes (org_id, name) WHERE deleted_at IS NOT NULL AND name IS NOT NULL;
