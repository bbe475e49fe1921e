-- +goose Up
-- network_in_force is the last revision that the sandbox's worker confirmed. A sandbox cannot start without its first.
ALTER TABLE sandboxes ADD COLUMN network_revision BIGINT NOT NULL DEFAULT 1;
ALTER TABLE sandboxes ADD COLUMN network_in_force BIGINT NOT NULL DEFAULT 1;

-- The gateway's settings, sealed: they hold the authority's key, and perhaps a proxy's password.
CREATE TABLE egress (
    id       BIGINT PRIMARY KEY CHECK (id = 1),
    revision BIGINT NOT NULL,
    sealed   TEXT NOT NULL
);
