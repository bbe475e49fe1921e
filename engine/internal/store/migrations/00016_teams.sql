-- +goose Up
-- A sandbox that starts from a disk_only snapshot boots.
ALTER TABLE snapshots ADD COLUMN disk_only BOOLEAN NOT NULL DEFAULT FALSE;

-- What E2B's SDKs know of a secret in the scope 'e2b'. Other secrets have none.
ALTER TABLE secrets ADD COLUMN e2b TEXT NOT NULL DEFAULT 'null';

-- A removed worker is also away, until it reports again. cordoned is set if it drains only because its node is cordoned.
ALTER TABLE workers ADD COLUMN removed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workers ADD COLUMN cordoned BOOLEAN NOT NULL DEFAULT FALSE;

-- The requests that each of an organization's tokens may make in a second. NULL is the default.
ALTER TABLE organizations ADD COLUMN max_request_rate BIGINT;

-- The shared store's secret, sealed, once the vault key is no longer the one that it was derived from.
CREATE TABLE store_secret (
    id     BIGINT PRIMARY KEY CHECK (id = 1),
    sealed TEXT NOT NULL
);
