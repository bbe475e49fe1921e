-- Runs unchanged on SQLite and PostgreSQL. Times are Unix microseconds; documents are JSON text.

-- +goose Up
CREATE TABLE organizations (
    id             TEXT PRIMARY KEY,
    name           TEXT NOT NULL UNIQUE,
    max_sandboxes  BIGINT,
    max_vcpu       BIGINT,
    max_memory_mib BIGINT
);
INSERT INTO organizations (id, name) VALUES ('org_default', 'default');

CREATE TABLE users (
    org_id TEXT NOT NULL REFERENCES organizations (id),
    name   TEXT NOT NULL,
    PRIMARY KEY (org_id, name)
);
INSERT INTO users (org_id, name) VALUES ('org_default', 'default');

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    org_id     TEXT NOT NULL,
    user_name  TEXT NOT NULL,
    name       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    FOREIGN KEY (org_id, user_name) REFERENCES users (org_id, name)
);

CREATE TABLE sandboxes (
    id              TEXT PRIMARY KEY,
    org_id          TEXT NOT NULL REFERENCES organizations (id),
    created_by      TEXT NOT NULL,
    name            TEXT,
    state           TEXT NOT NULL,
    failure_code    TEXT,
    message         TEXT NOT NULL,
    template        TEXT NOT NULL,
    template_digest TEXT NOT NULL,
    vcpu            BIGINT NOT NULL,
    memory_mib      BIGINT NOT NULL,
    disk_mib        BIGINT NOT NULL,
    metadata        TEXT NOT NULL,
    vmm             TEXT NOT NULL,
    worker_id       TEXT NOT NULL,
    generation      BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    deleted_at      BIGINT,
    settings        TEXT NOT NULL
);
CREATE UNIQUE INDEX sandboxes_by_name ON sandboxes (org_id, name) WHERE deleted_at IS NULL;
CREATE INDEX sandboxes_by_age ON sandboxes (org_id, id) WHERE deleted_at IS NULL;
CREATE INDEX sandboxes_by_worker ON sandboxes (worker_id) WHERE deleted_at IS NULL;
CREATE INDEX sandboxes_by_deletion ON sandboxes (deleted_at) WHERE deleted_at IS NOT NULL;

-- A term is the hash of a key, or of a key and its value: a label can be too long for an index.
CREATE TABLE label_terms (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id),
    org_id     TEXT NOT NULL,
    term       TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, term)
);
CREATE INDEX label_terms_by_term ON label_terms (org_id, term, sandbox_id);

CREATE TABLE operations (
    id           TEXT PRIMARY KEY,
    org_id       TEXT NOT NULL REFERENCES organizations (id),
    sandbox_id   TEXT NOT NULL,
    generation   BIGINT NOT NULL,
    kind         TEXT NOT NULL,
    state        TEXT NOT NULL,
    progress     TEXT NOT NULL,
    error_code   TEXT,
    error        TEXT,
    result_state TEXT,
    created_at   BIGINT NOT NULL,
    started_at   BIGINT,
    completed_at BIGINT,
    updated_at   BIGINT NOT NULL
);
CREATE INDEX operations_pending ON operations (sandbox_id, generation) WHERE completed_at IS NULL;
CREATE INDEX operations_by_completion ON operations (completed_at) WHERE completed_at IS NOT NULL;

CREATE TABLE idempotency_keys (
    org_id      TEXT NOT NULL REFERENCES organizations (id),
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    seed        TEXT NOT NULL,
    response    TEXT,
    created_at  BIGINT NOT NULL,
    PRIMARY KEY (org_id, name)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

CREATE TABLE releases (
    org_id   TEXT NOT NULL REFERENCES organizations (id),
    name     TEXT NOT NULL,
    digest   TEXT NOT NULL,
    manifest TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (org_id, name, digest)
);

CREATE TABLE tags (
    org_id TEXT NOT NULL,
    name   TEXT NOT NULL,
    tag    TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (org_id, name, tag),
    FOREIGN KEY (org_id, name, digest) REFERENCES releases (org_id, name, digest)
);

CREATE TABLE pools (
    org_id   TEXT NOT NULL REFERENCES organizations (id),
    template TEXT NOT NULL,
    size     BIGINT NOT NULL,
    PRIMARY KEY (org_id, template)
);

CREATE TABLE workers (
    id        TEXT PRIMARY KEY,
    report    TEXT NOT NULL,
    sandboxes BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    away      BOOLEAN NOT NULL
);
