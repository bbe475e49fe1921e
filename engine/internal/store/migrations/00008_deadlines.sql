-- +goose Up
-- deadline_at is NULL for none. The action outlasts it, as the default of the next one.
ALTER TABLE sandboxes ADD COLUMN deadline_at BIGINT;
ALTER TABLE sandboxes ADD COLUMN deadline_action TEXT NOT NULL DEFAULT 'delete';
-- deadline_generation is the generation at which it was set. A pause or a suspend that was queued by then leaves it.
ALTER TABLE sandboxes ADD COLUMN deadline_generation BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sandboxes_by_deadline ON sandboxes (deadline_at) WHERE deadline_at IS NOT NULL;

ALTER TABLE sandboxes ADD COLUMN annotations TEXT NOT NULL DEFAULT '{}';
