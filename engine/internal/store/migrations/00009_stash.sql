-- +goose Up
-- What a caller's request leaves for a later one. An item with blobs has them under stash/ID/, and no name until they are whole.
CREATE TABLE stash (
    id        TEXT PRIMARY KEY,
    org_id    TEXT NOT NULL REFERENCES organizations (id),
    kind      TEXT NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    has_blobs BOOLEAN NOT NULL,
    size      BIGINT NOT NULL,
    used_at   BIGINT NOT NULL
);
CREATE INDEX stash_by_name ON stash (org_id, kind, name);
CREATE INDEX stash_by_use ON stash (used_at);

-- The tags that move with that of the template column.
ALTER TABLE builds ADD COLUMN tags TEXT NOT NULL DEFAULT 'null';
