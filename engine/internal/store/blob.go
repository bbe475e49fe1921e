package store

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// holdLimit bounds an upload, so that the hold of a process that crashed expires.
const holdLimit = 24 * time.Hour

// markForSweep records a root filesystem as a candidate for SweepBlobs.
func (t *transaction) markForSweep(org OrgID, rootfs engine.Rootfs, heldUntil micros) (id string, err error) {
	id = uuid.NewString()
	return id, t.exec(`INSERT INTO loose_blobs (id, org_id, digest, size, held_until) VALUES ($1, $2, $3, $4, $5)`,
		id, org, rootfs.Digest, rootfs.Size, heldUntil)
}

// markChainForSweep records all that is stored of an image, since it may be the last to use its parents.
func (t *transaction) markChainForSweep(org OrgID, manifest engine.Manifest) error {
	for _, rootfs := range manifest.Chain() {
		if _, err := t.markForSweep(org, rootfs, 0); err != nil {
			return err
		}
	}
	return nil
}

// HoldBlob keeps SweepBlobs from a root filesystem while publish uploads it and records its release.
func (s *Store) HoldBlob(ctx context.Context, org OrgID, rootfs engine.Rootfs, publish func(context.Context) error) error {
	until := time.Now().Add(holdLimit)
	var hold string
	err := s.write(ctx, s.durable, func(t *transaction) (err error) {
		if err = s.share(t, blobsLock); err == nil {
			hold, err = t.markForSweep(org, rootfs, microsOf(until))
		}
		return err
	})
	if err != nil {
		return err
	}
	held, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	err = publish(held)
	letGo := `DELETE FROM loose_blobs WHERE id = $1`
	if err != nil {
		letGo = `UPDATE loose_blobs SET held_until = 0 WHERE id = $1`
	}
	// If this fails, the hold expires by itself.
	_ = s.write(context.WithoutCancel(ctx), s.relaxed, statement(letGo, hold))
	return err
}

// ClaimImage records what a build is about to store or depend on. SweepBlobs spares it until the build has ended.
func (s *Store) ClaimImage(ctx context.Context, claim workerapi.ImageClaim) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		err := s.share(t, blobsLock)
		for i := 0; err == nil && i < len(claim.Chain); i++ {
			err = t.exec(`
				INSERT INTO loose_blobs (id, org_id, digest, size, held_until)
				SELECT CAST($2 AS TEXT), org_id, CAST($3 AS TEXT), CAST($4 AS BIGINT), 0 FROM builds WHERE id = $1
				ON CONFLICT (id) DO NOTHING`,
				claim.Build, claimID(claim.Build, claim.Chain[i]), claim.Chain[i].Digest, claim.Chain[i].Size)
		}
		return err
	})
}

func claimID(build engine.BuildID, rootfs engine.Rootfs) string {
	return string(build) + "/" + rootfs.Digest.Hex()
}

// dropClaims removes a build's claims on what its release now keeps.
func (t *transaction) dropClaims(build engine.BuildID, manifest engine.Manifest) error {
	for _, rootfs := range manifest.Chain() {
		if err := t.exec(`DELETE FROM loose_blobs WHERE id = $1`, claimID(build, rootfs)); err != nil {
			return err
		}
	}
	return nil
}

const (
	// blobIsReleased searches the manifests, since the column rootfs lacks a release's parents.
	blobIsReleased = `EXISTS (SELECT 1 FROM releases WHERE rootfs = $1 OR manifest LIKE '%' || $1 || '%')`
	// rowIsHeld matches the loose_blobs of an upload, and those of an organization with an unfinished build, which may
	// be making the blob again from its cache.
	rowIsHeld = `(held_until > $2 OR org_id IN (SELECT org_id FROM builds WHERE ended_at IS NULL))`
	// blobInUse is one statement, so that it cannot miss an upload or a build that turns into a release.
	blobInUse = `SELECT ` + blobIsReleased + ` OR EXISTS (SELECT 1 FROM loose_blobs WHERE digest = $1 AND ` + rowIsHeld + `)`
	// unmarkReleased keeps the marks on a shared parent from piling up. Dropping its last release marks it again.
	unmarkReleased = `DELETE FROM loose_blobs WHERE digest = $1 AND NOT ` + rowIsHeld + ` AND ` + blobIsReleased
)

// SweepBlobs calls remove for each root filesystem that has lost its last release, and returns the sum of their sizes.
// No upload or build can begin during a call. One that may be in use waits for a later sweep.
func (s *Store) SweepBlobs(ctx context.Context, remove func(context.Context, engine.Digest) error) (freed int64, err error) {
	scan := func(row scanner) (rootfs engine.Rootfs, err error) {
		err = row.Scan(&rootfs.Digest, &rootfs.Size)
		return rootfs, err
	}
	loose, err := list(ctx, s, scan, `SELECT digest, MIN(size) FROM loose_blobs GROUP BY digest`)
	for _, rootfs := range loose {
		err = errors.Join(err, s.write(ctx, s.durable, func(t *transaction) error {
			if err := s.exclude(t, blobsLock); err != nil {
				return err
			}
			var inUse bool
			if err := t.row(blobInUse, rootfs.Digest, t.now).Scan(&inUse); err != nil {
				return err
			}
			if inUse {
				return t.exec(unmarkReleased, rootfs.Digest, t.now)
			}
			if dropped, err := t.affect(`DELETE FROM loose_blobs WHERE digest = $1`, rootfs.Digest); err != nil || dropped == 0 {
				return err
			}
			err := remove(t.ctx, rootfs.Digest)
			if err == nil {
				freed += rootfs.Size
			}
			return err
		}))
	}
	return freed, err
}
