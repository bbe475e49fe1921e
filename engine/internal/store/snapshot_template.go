package store

import (
	"context"
	"encoding/json"

	"example.com/space/engine"
)

// PublishSnapshot records a release whose sandboxes start from a snapshot, and points ref's tag at it.
func (s *Store) PublishSnapshot(ctx context.Context, org OrgID, ref engine.TemplateRef, snapshot Snapshot) (engine.Template, error) {
	if snapshot.State != engine.SnapshotReady {
		return engine.Template{}, engine.Errorf(engine.CodeFailedPrecondition,
			"snapshot %s is still being made: try again when `space snapshot ls` shows it ready", snapshot.ID)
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

// admitSnapshotRelease lets no release lead one organization to another's snapshot.
func (t *transaction) admitSnapshotRelease(org OrgID, ref engine.TemplateRef, snapshot engine.SnapshotID) error {
	if snapshot == "" {
		return nil
	}
	if org == DefaultOrg && ref.Name == engine.DefaultTemplate {
		return engine.Errorf(engine.CodeInvalidRequest, "template %s is shared by all organizations, so it cannot be a snapshot: choose another name", ref.Name)
	}
	var own bool
	err := t.row(`SELECT EXISTS (SELECT 1 FROM snapshots WHERE id = $1 AND org_id = $2 AND retired_at IS NULL)`, storable(string(snapshot)), org).Scan(&own)
	if err == nil && !own {
		return noSuch("snapshot", snapshot)
	}
	return err
}

// RequireImage refuses a template that is a snapshot: its root filesystem is only what the snapshot descends from.
func RequireImage(template engine.Template, use string) error {
	if template.Manifest.Snapshot == "" {
		return nil
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"template %s is a snapshot, so it cannot %s: use a template from `space template build`, or create sandboxes from this one", template.Name, use)
}
