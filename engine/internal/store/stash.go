package store

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/service/problem"
)

// StashKind is a kind of item that one E2B request stores for later requests to read, such as an upload.
// Beyond its limits, which apply to each organization,
// the least recently used items are deleted. Every item is deleted HistoryRetention after its last use.
type StashKind struct {
	Kind     string
	MaxItems int
	MaxBytes int64
}

// Stashed is an item in the stash.
type Stashed struct{ ID, Name, Value string }

// Blobs is where the objects of an item from StashBlobs are.
func (s Stashed) Blobs() blob.Prefix { return blob.StashPrefix(s.ID) }

const insertStashed = `INSERT INTO stash (id, org_id, kind, name, value, has_blobs, size, used_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`

func newStashID() string { return uuid.Must(uuid.NewV7()).String() }

// Stash adds an item, which hides earlier ones of its name.
func (s *Store) Stash(ctx context.Context, org OrgID, stash StashKind, name, value string) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.exec(insertStashed, newStashID(), org, stash.Kind, name, value, false, len(value), t.now); err != nil {
			return err
		}
		return t.boundStash(org, stash)
	})
}

// StashBlobs adds an item with blobs, which put stores. They are deleted with the item, or if put fails.
func (s *Store) StashBlobs(
	ctx context.Context, org OrgID, stash StashKind, name string, put func(blob.Prefix) (value string, size int64, err error),
) error {
	id := newStashID()
	// The record comes first, so that Trim finds what a crash leaves.
	err := s.write(ctx, s.durable, func(t *transaction) error { return t.exec(insertStashed, id, org, stash.Kind, "", "", true, 0, t.now) })
	if err != nil {
		return err
	}
	value, size, err := put(blob.StashPrefix(id))
	if err == nil {
		err = s.write(ctx, s.durable, func(t *transaction) error {
			if err := t.exec(`UPDATE stash SET name = $2, value = $3, size = $4, used_at = $5 WHERE id = $1`, id, name, value, size,
				t.now); err != nil {
				return err
			}
			return t.boundStash(org, stash)
		})
	}
	if err != nil {
		// If this fails, the item expires by itself.
		_ = s.write(context.WithoutCancel(ctx), s.relaxed, func(t *transaction) error { return t.unstash(`id = $1`, id) })
	}
	return err
}

// WithScratchBlobs gives use a prefix whose blobs are deleted afterwards, even after a crash.
func (s *Store) WithScratchBlobs(ctx context.Context, use func(blob.Prefix) error) (err error) {
	unwanted := errors.New("the blobs are not to be kept")
	stashErr := s.StashBlobs(ctx, DefaultOrg, StashKind{Kind: "scratch"}, "", func(prefix blob.Prefix) (string, int64, error) {
		err = use(prefix)
		return "", 0, unwanted
	})
	if errors.Is(stashErr, unwanted) {
		return err
	}
	return stashErr
}

func scanStashed(row scanner) (item Stashed, err error) {
	err = row.Scan(&item.ID, &item.Name, &item.Value)
	return item, err
}

// Stashed returns the newest item of a name, or CodeNotFound.
func (s *Store) Stashed(ctx context.Context, org OrgID, stash StashKind, name string) (Stashed, error) {
	item, err := scanStashed(s.row(ctx, `SELECT id, name, value FROM stash WHERE org_id = $1 AND kind = $2 AND name = $3 AND name <> ''
		ORDER BY id DESC LIMIT 1`, org, stash.Kind, storable(name)))
	return item, ifNoRows(err, problem.NoSuchStashed(stash.Kind, name, HistoryRetention))
}

// AllStashed lists the items of one kind, oldest first.
func (s *Store) AllStashed(ctx context.Context, org OrgID, stash StashKind) ([]Stashed, error) {
	return list(ctx, s, scanStashed, `SELECT id, name, value FROM stash WHERE org_id = $1 AND kind = $2 AND name <> '' ORDER BY id`, org,
		stash.Kind)
}

// Restash counts as a use of an item, and sets its value. It reports false if the item has changed or gone since it was read.
func (s *Store) Restash(ctx context.Context, org OrgID, stash StashKind, item Stashed, value string) (done bool, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		changed, err := t.affect(`UPDATE stash SET value = $3, size = size + $4, used_at = $5 WHERE id = $1 AND value = $2`,
			item.ID, item.Value, value, len(value)-len(item.Value), t.now)
		if done = changed > 0; err != nil || len(value) <= len(item.Value) {
			return err
		}
		return t.boundStash(org, stash)
	})
	return done, err
}

// DropStashedBlobs drops an organization's whole items that have blobs.
func (s *Store) DropStashedBlobs(ctx context.Context, org OrgID) error {
	return s.write(ctx, s.durable, func(t *transaction) error { return t.unstash(`org_id = $1 AND has_blobs AND name <> ''`, org) })
}

func (s *Store) trimStash(ctx context.Context, at time.Time) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		return t.unstash(`used_at < $1 OR (name = '' AND used_at < $2)`, microsOf(at.Add(-HistoryRetention)), microsOf(at.Add(-holdLimit)))
	})
}

func (t *transaction) boundStash(org OrgID, stash StashKind) error {
	return t.unstash(`id IN (SELECT id FROM (
		SELECT id, COUNT(*) OVER recent AS items, SUM(size) OVER recent AS total FROM stash WHERE org_id = $1 AND kind = $2 AND name <> ''
		WINDOW recent AS (ORDER BY used_at DESC, id DESC)) counted WHERE items > $3 OR total > CAST($4 AS BIGINT))`,
		org, stash.Kind, stash.MaxItems, stash.MaxBytes)
}

func (t *transaction) unstash(condition string, args ...any) error {
	ids, err := collect(t, scanOne[string], `DELETE FROM stash WHERE `+condition+` RETURNING CASE WHEN has_blobs THEN id ELSE '' END`,
		args...)
	for i := 0; err == nil && i < len(ids); i++ {
		if ids[i] != "" {
			err = t.discard(blob.StashPrefix(ids[i]))
		}
	}
	return err
}
