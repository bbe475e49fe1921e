-- +goose Up
-- A deleted sandbox keeps its settings, labels, annotations and shared capture while recoverable_until is set.
ALTER TABLE sandboxes ADD COLUMN recoverable_until BIGINT;
CREATE INDEX sandboxes_recoverable ON sandboxes (org_id, id) WHERE recoverable_until IS NOT NULL;

-- suspend_reason is set while a sandbox is suspended because its worker was short of memory.
ALTER TABLE sandboxes ADD COLUMN suspend_reason TEXT NOT NULL DEFAULT '';
