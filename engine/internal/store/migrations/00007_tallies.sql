-- +goose Up
-- The operations and builds that ended until tally_cursor.through, counted by how long they took at most.
CREATE TABLE tallies (
    kind   TEXT NOT NULL,
    result TEXT NOT NULL,
    bound  BIGINT NOT NULL,
    ended  BIGINT NOT NULL,
    took   BIGINT NOT NULL,
    PRIMARY KEY (kind, result, bound)
);

CREATE TABLE tally_cursor (through BIGINT NOT NULL);
INSERT INTO tally_cursor (through) VALUES (0);
