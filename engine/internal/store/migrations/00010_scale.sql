-- +goose Up
-- With these, a create reads no old, suspended sandbox to sum a quota's usage or to weigh the workers.
CREATE INDEX sandboxes_unsuspended ON sandboxes (org_id) WHERE deleted_at IS NULL AND state <> 'suspended';
CREATE INDEX sandboxes_being_made ON sandboxes (state) WHERE deleted_at IS NULL AND state = 'creating';
CREATE INDEX sandboxes_by_creation ON sandboxes (created_at) WHERE deleted_at IS NULL;
