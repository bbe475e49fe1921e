package store

import (
	"context"
	"encoding/json"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// PublishSnapshot records a release whose sandboxes start from a snapshot, and points ref's tag at it.
func (s *Store) PublishSnapshot(ctx context.Context, org OrgID, ref engine.TemplateRef, snapshot Snapshot) (engine.Template, error) {
	if snapshot.State != engine.SnapshotReady {
		return engine.Template{}, problem.SnapshotNotReady(snapshot.ID)
	}
	template := engine.Template{Name: ref.Name, Tag: ref.Tag, Manifest: snapshot.Settings.Template.Manifest}
	config := &template.Manifest.Config
	template.Manifest.Snapshot, config.Resources, config.Network = snapshot.ID, snapshot.Resources, snapshot.Settings.NetworkPolicy
	manifest, err := json.Marshal(template.Manifest)
	if err == nil {
		_, template.Digest, err = ParseManifest(manifest)
	}
	if err != nil {
		return engine.Template{}, err
	}
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.exclude(t, releasesLock); err != nil {
			return err
		}
		if err := t.lockSnapshot(org, snapshot.ID); err != nil {
			return err
		}
		created, err := t.publish(org, ref, manifest)
		template.CreatedAt = created.time()
		return err
	})
	return template, err
}

// admitSnapshotRelease refuses a release that would give one organization access to another's snapshot.
func (t *transaction) admitSnapshotRelease(org OrgID, ref engine.TemplateRef, snapshot engine.SnapshotID) error {
	if snapshot == "" {
		return nil
	}
	if org == DefaultOrg && engine.IsSharedTemplate(ref.Name) {
		return problem.SharedTemplateAsSnapshot(ref.Name)
	}
	var own bool
	err := t.row(`SELECT EXISTS (SELECT 1 FROM snapshots WHERE id = $1 AND org_id = $2 AND retired_at IS NULL)`, storable(string(snapshot)),
		org).Scan(&own)
	if err == nil && !own {
		return problem.NoSuch("snapshot", snapshot)
	}
	return err
}

// RequireImage refuses a template that is a snapshot: its root filesystem is only what the snapshot descends from.
func RequireImage(template engine.Template, use string) error {
	if template.Manifest.Snapshot == "" {
		return nil
	}
	return problem.TemplateIsSnapshot(template.Name, use)
}
