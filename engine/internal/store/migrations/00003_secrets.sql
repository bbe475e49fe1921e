-- +goose Up
-- user_name is empty but in the scope 'user'. sealed is the value's ciphertext, as a JSON string.
CREATE TABLE secrets (
    org_id     TEXT NOT NULL REFERENCES organizations (id),
    name       TEXT NOT NULL,
    scope      TEXT NOT NULL,
    user_name  TEXT NOT NULL,
    hosts      TEXT NOT NULL,
    header     TEXT NOT NULL,
    format     TEXT NOT NULL,
    rate       TEXT NOT NULL,
    sealed     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (org_id, name, scope, user_name)
);
CREATE INDEX secrets_by_scope ON secrets (scope);

-- The names that a sandbox has been given. requested is false for one that only a secret of its own scope brought.
CREATE TABLE secret_bindings (
    sandbox_id  TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    placeholder TEXT NOT NULL,
    requested   BOOLEAN NOT NULL,
    PRIMARY KEY (sandbox_id, name)
);
CREATE INDEX secret_bindings_by_name ON secret_bindings (name);

-- A record outlives its secret and its sandbox.
CREATE TABLE secret_audit (
    id         TEXT PRIMARY KEY,
    org_id     TEXT NOT NULL REFERENCES organizations (id),
    sandbox_id TEXT NOT NULL,
    name       TEXT NOT NULL,
    scope      TEXT NOT NULL,
    host       TEXT NOT NULL,
    port       BIGINT NOT NULL,
    method     TEXT NOT NULL,
    path       TEXT NOT NULL,
    refusal    TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX secret_audit_by_org ON secret_audit (org_id, id);
CREATE INDEX secret_audit_by_sandbox ON secret_audit (sandbox_id, id);
CREATE INDEX secret_audit_by_age ON secret_audit (created_at);
