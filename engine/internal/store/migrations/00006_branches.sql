-- +goose Up
-- A snapshot is hidden when it is deleted, and a fork's from the start. It is retired once nothing uses it any more.
-- shared and failure are JSON, and may be 'null'.
CREATE TABLE snapshots (
    id              TEXT PRIMARY KEY,
    org_id          TEXT NOT NULL REFERENCES organizations (id),
    name            TEXT,
    state           TEXT NOT NULL,
    fleeting        BOOLEAN NOT NULL,
    sandbox_id      TEXT NOT NULL,
    template        TEXT NOT NULL,
    template_digest TEXT NOT NULL,
    vcpu            BIGINT NOT NULL,
    memory_mib      BIGINT NOT NULL,
    disk_mib        BIGINT NOT NULL,
    vmm             TEXT NOT NULL,
    settings        TEXT NOT NULL,
    idle_timeout_ns BIGINT NOT NULL,
    idle_action     TEXT NOT NULL,
    placeholders    TEXT NOT NULL,
    worker_id       TEXT NOT NULL,
    shared          TEXT NOT NULL DEFAULT 'null',
    bytes           BIGINT NOT NULL DEFAULT 0,
    failure         TEXT NOT NULL DEFAULT 'null',
    created_at      BIGINT NOT NULL,
    hidden_at       BIGINT,
    retired_at      BIGINT
);
CREATE UNIQUE INDEX snapshots_by_name ON snapshots (org_id, name) WHERE hidden_at IS NULL;
CREATE INDEX snapshots_by_age ON snapshots (org_id, id) WHERE hidden_at IS NULL;
CREATE INDEX snapshots_by_release ON snapshots (template_digest) WHERE retired_at IS NULL;
CREATE INDEX snapshots_being_made ON snapshots (sandbox_id) WHERE state = 'creating';
CREATE INDEX snapshots_to_retire ON snapshots (id) WHERE hidden_at IS NOT NULL AND retired_at IS NULL;
CREATE INDEX snapshots_by_retirement ON snapshots (retired_at) WHERE retired_at IS NOT NULL;

-- The snapshot that an operation makes or restores, and the one that a release starts from.
ALTER TABLE operations ADD COLUMN snapshot_id TEXT;
CREATE INDEX operations_by_snapshot ON operations (snapshot_id) WHERE snapshot_id IS NOT NULL;
ALTER TABLE releases ADD COLUMN snapshot_id TEXT;
CREATE INDEX releases_by_snapshot ON releases (snapshot_id) WHERE snapshot_id IS NOT NULL;

-- A volume's data is on worker_id, or else in the shared store, or else it has none yet.
-- has_blobs is set from before an upload until the shared store has none of it.
CREATE TABLE volumes (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL REFERENCES organizations (id),
    name       TEXT NOT NULL,
    size_mib   BIGINT NOT NULL,
    worker_id  TEXT NOT NULL DEFAULT '',
    shared     TEXT NOT NULL DEFAULT 'null',
    has_blobs  BOOLEAN NOT NULL DEFAULT FALSE,
    sandbox_id TEXT,
    path       TEXT NOT NULL DEFAULT '',
    created_at BIGINT NOT NULL,
    deleted_at BIGINT
);
CREATE UNIQUE INDEX volumes_by_name ON volumes (org_id, name) WHERE deleted_at IS NULL;
CREATE INDEX volumes_by_sandbox ON volumes (sandbox_id) WHERE sandbox_id IS NOT NULL;
CREATE INDEX volumes_by_worker ON volumes (worker_id) WHERE deleted_at IS NULL;

ALTER TABLE sandboxes ADD COLUMN parent_id TEXT NOT NULL DEFAULT '';
-- mounts is what a sandbox shows of its volumes.
ALTER TABLE sandboxes ADD COLUMN mounts TEXT NOT NULL DEFAULT 'null';
