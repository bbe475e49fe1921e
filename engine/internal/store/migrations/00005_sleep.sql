-- +goose Up
-- settled is the state that a sandbox has on its worker. state differs from it only while an operation is pending.
ALTER TABLE sandboxes ADD COLUMN settled TEXT NOT NULL DEFAULT 'creating';
UPDATE sandboxes SET settled = CASE state WHEN 'starting' THEN 'running' ELSE state END;

-- The idle timer runs from active_at, or from the last use that the worker reports if that is later. Zero is no timer.
ALTER TABLE sandboxes ADD COLUMN idle_timeout_ns BIGINT NOT NULL DEFAULT 21600000000000;
ALTER TABLE sandboxes ADD COLUMN idle_action TEXT NOT NULL DEFAULT 'suspend';
ALTER TABLE sandboxes ADD COLUMN active_at BIGINT NOT NULL DEFAULT 0;
UPDATE sandboxes SET active_at = updated_at;
CREATE INDEX sandboxes_to_expire ON sandboxes (state) WHERE idle_action = 'delete' AND deleted_at IS NULL;

-- shared is where the shared store has a suspended sandbox.
ALTER TABLE sandboxes ADD COLUMN shared TEXT NOT NULL DEFAULT 'null';
-- captured is set by the first suspend: from then on the shared store may hold something of it.
ALTER TABLE sandboxes ADD COLUMN captured BOOLEAN NOT NULL DEFAULT FALSE;
-- arrival is the generation at which it last came from another worker, or zero.
ALTER TABLE sandboxes ADD COLUMN arrival BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN processes_lost TEXT NOT NULL DEFAULT 'null';

ALTER TABLE operations ADD COLUMN arguments TEXT NOT NULL DEFAULT '{}';
-- destination is the worker that a wake has been sent to.
ALTER TABLE operations ADD COLUMN destination TEXT NOT NULL DEFAULT '';

ALTER TABLE workers ADD COLUMN draining BOOLEAN NOT NULL DEFAULT FALSE;

-- Blobs that nothing needs any more, until the controller has deleted them.
CREATE TABLE stale_prefixes (prefix TEXT PRIMARY KEY);
