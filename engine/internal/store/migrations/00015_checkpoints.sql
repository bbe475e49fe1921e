-- +goose Up
-- A checkpoint's number in its sandbox's timeline, and its description. Other snapshots have neither.
ALTER TABLE snapshots ADD COLUMN turn BIGINT;
ALTER TABLE snapshots ADD COLUMN checkpoint TEXT NOT NULL DEFAULT 'null';
ALTER TABLE snapshots ADD COLUMN added_bytes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX snapshots_timeline ON snapshots (sandbox_id, turn) WHERE turn IS NOT NULL;
