-- +goose Up
-- The size that a sandbox's next restart gives it. Zero keeps the current value.
ALTER TABLE sandboxes ADD COLUMN pending_vcpu BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN pending_memory_mib BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN pending_disk_mib BIGINT NOT NULL DEFAULT 0;
