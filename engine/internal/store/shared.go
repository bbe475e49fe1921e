package store

import (
	"context"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
)

// RecordShared records where the shared store has a suspended sandbox, if anywhere, and discards its former capture.
func RecordShared(sandbox engine.SandboxID, shared *workerapi.Shared) Effect {
	return func(t *transaction) error {
		var former *workerapi.Shared
		if err := t.row(`SELECT shared FROM sandboxes WHERE id = $1`, sandbox).Scan(asJSON(&former)); err != nil {
			return err
		}
		if former != nil && (shared == nil || shared.Prefix != former.Prefix) {
			if err := t.discard(blob.Prefix(former.Prefix)); err != nil {
				return err
			}
		}
		return t.exec(`UPDATE sandboxes SET shared = $1 WHERE id = $2`, asJSON(&shared), sandbox)
	}
}

// discard has the controller delete the blobs whose keys start with prefix.
func (t *transaction) discard(prefix blob.Prefix) error {
	t.announce(TopicStale)
	return t.exec(`INSERT INTO stale_prefixes (prefix) VALUES ($1) ON CONFLICT DO NOTHING`, prefix)
}

// discardCaptures also covers what a failed suspend has uploaded. Most sandboxes have never been suspended, and cost nothing.
func (t *transaction) discardCaptures(sandbox engine.SandboxID) error {
	var captured bool
	if err := t.row(`SELECT captured FROM sandboxes WHERE id = $1`, sandbox).Scan(&captured); err != nil || !captured {
		return err
	}
	return t.discard(blob.CapturePrefix(string(sandbox)))
}

// StalePrefixes lists the prefixes whose blobs should be deleted. One that holds a CapturedVolume is left for later.
func (s *Store) StalePrefixes(ctx context.Context) ([]blob.Prefix, error) {
	stale, err := list(ctx, s, scanOne[blob.Prefix], `SELECT prefix FROM stale_prefixes`)
	if err != nil || len(stale) == 0 {
		return nil, err
	}
	// These are read second, since one commit makes both a CapturedVolume and its stale prefix.
	needed, err := list(ctx, s, scanJSON[CapturedVolume], `SELECT shared FROM volumes WHERE `+isCaptured)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(stale, func(prefix blob.Prefix) bool {
		return slices.ContainsFunc(needed, func(volume CapturedVolume) bool { return strings.HasPrefix(volume.Prefix, string(prefix)) })
	}), nil
}

// ForgetPrefix records that a stale prefix has no blobs left.
func (s *Store) ForgetPrefix(ctx context.Context, prefix blob.Prefix) error {
	return s.write(ctx, s.relaxed, statement(`DELETE FROM stale_prefixes WHERE prefix = $1`, prefix))
}
