-- +goose Up
-- Where a secret may go other than in a header, as engine.SecretPlaces.
ALTER TABLE secrets ADD COLUMN places TEXT NOT NULL DEFAULT '{}';
