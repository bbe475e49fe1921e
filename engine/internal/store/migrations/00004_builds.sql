-- +goose Up
-- secrets is the names that the build may use. A build is unfinished while ended_at is null.
CREATE TABLE builds (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL REFERENCES organizations (id),
    created_by TEXT NOT NULL,
    template   TEXT NOT NULL,
    state      TEXT NOT NULL,
    needs      TEXT NOT NULL,
    secrets    TEXT NOT NULL,
    digest     TEXT,
    failure    TEXT NOT NULL,
    worker_id  TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    ended_at   BIGINT
);
CREATE INDEX builds_by_age ON builds (org_id, id);
CREATE INDEX builds_by_template ON builds (org_id, template, id);
CREATE INDEX builds_unfinished ON builds (worker_id) WHERE ended_at IS NULL;
CREATE INDEX builds_by_end ON builds (ended_at) WHERE ended_at IS NOT NULL;

-- The releases that an unfinished build reads.
CREATE TABLE build_bases (
    build_id TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    digest   TEXT NOT NULL,
    PRIMARY KEY (build_id, digest)
);

-- Root filesystems that may be in the blob store without a release. One that is being uploaded is held.
CREATE TABLE loose_blobs (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL REFERENCES organizations (id),
    digest     TEXT NOT NULL,
    size       BIGINT NOT NULL,
    held_until BIGINT NOT NULL
);
CREATE INDEX loose_blobs_by_digest ON loose_blobs (digest);

CREATE INDEX releases_by_digest ON releases (digest);
-- The digest of a release's root filesystem. It is empty for an older release, whose manifest is searched instead.
ALTER TABLE releases ADD COLUMN rootfs TEXT NOT NULL DEFAULT '';
