package store

import (
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/service/problem"
)

const (
	// isShared matches the releases that every organization can use.
	isShared = `(releases.org_id = '` + string(DefaultOrg) + `' AND releases.name IN ` + sharedNames + `)`

	// poolPinsRelease matches a pool that names a release by its digest.
	poolPinsRelease = `pools.org_id = releases.org_id AND pools.template LIKE '%@%'
		AND pools.template = SUBSTR(releases.name || '@' || releases.digest, 1, LENGTH(pools.template))`

	// isNeeded matches a release that something refers to.
	// A transaction that adds a reference must share releasesLock and call requireRelease.
	isNeeded = `(
		EXISTS (SELECT 1 FROM tags WHERE tags.org_id = releases.org_id AND tags.name = releases.name AND tags.digest = releases.digest)
		OR EXISTS (SELECT 1 FROM pools WHERE ` + poolPinsRelease + `)
		OR EXISTS (SELECT 1 FROM sandboxes
			WHERE deleted_at IS NULL AND template_digest = releases.digest AND (sandboxes.org_id = releases.org_id OR ` + isShared + `))
		OR EXISTS (SELECT 1 FROM sandboxes
			WHERE recoverable_until IS NOT NULL AND template_digest = releases.digest AND (sandboxes.org_id = releases.org_id OR ` + isShared + `))
		OR EXISTS (SELECT 1 FROM snapshots
			WHERE retired_at IS NULL AND template_digest = releases.digest AND (snapshots.org_id = releases.org_id OR ` + isShared + `))
		OR EXISTS (SELECT 1 FROM build_bases JOIN builds ON builds.id = build_id
			WHERE build_bases.digest = releases.digest AND (builds.org_id = releases.org_id OR ` + isShared + `)))`
)

// requireRelease fails if a release was pruned after it was resolved. The transaction must hold releasesLock.
func (t *transaction) requireRelease(org OrgID, digest engine.Digest) error {
	var exists bool
	err := t.row(`SELECT EXISTS (SELECT 1 FROM releases WHERE digest = $1 AND (org_id = $2 OR `+isShared+`))`, digest, org).Scan(&exists)
	if err == nil && !exists {
		return problem.ReleasePruned(digest)
	}
	return err
}

// PruneReleases drops the organization's releases that nothing needs, and returns their digests, sorted.
// It leaves those that all organizations share, unless told otherwise. SweepBlobs then drops their root filesystems.
func (s *Store) PruneReleases(ctx context.Context, org OrgID, alsoShared bool) ([]engine.Digest, error) {
	digests := []engine.Digest{}
	err := s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.exclude(t, releasesLock); err != nil {
			return err
		}
		// A release can be all that keeps a snapshot, which in turn keeps the release that it descends from.
		for {
			if _, err := t.retireSnapshots(); err != nil {
				return err
			}
			dropped, err := t.dropReleases(org, alsoShared)
			if err != nil || len(dropped) == 0 {
				return err
			}
			digests = append(digests, dropped...)
		}
	})
	slices.Sort(digests)
	return slices.Compact(digests), err
}

func (t *transaction) dropReleases(org OrgID, alsoShared bool) (digests []engine.Digest, err error) {
	dropped, err := collect(t, scanTemplate, `
		DELETE FROM releases WHERE org_id = $1 AND ($2 OR NOT `+isShared+`) AND NOT `+isNeeded+`
		RETURNING name, '', digest, manifest, created_at`, org, alsoShared)
	if err != nil {
		return nil, err
	}
	for _, release := range dropped {
		if err := t.markChainForSweep(org, release.Manifest); err != nil {
			return nil, err
		}
		var others bool
		err := t.row(`SELECT EXISTS (SELECT 1 FROM releases WHERE digest = $1)`, release.Digest).Scan(&others)
		if err == nil && !others {
			err = t.discard(blob.BasePrefix(release.Digest))
		}
		if err != nil {
			return nil, err
		}
		digests = append(digests, release.Digest)
	}
	return digests, nil
}

// Unreleased returns those of the digests that are no organization's release.
func (s *Store) Unreleased(ctx context.Context, digests []engine.Digest) ([]engine.Digest, error) {
	var unreleased []engine.Digest
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(digests))) {
		var exists bool
		if err := s.row(ctx, `SELECT EXISTS (SELECT 1 FROM releases WHERE digest = $1)`, digest).Scan(&exists); err != nil {
			return nil, err
		}
		if !exists {
			unreleased = append(unreleased, digest)
		}
	}
	return unreleased, nil
}
