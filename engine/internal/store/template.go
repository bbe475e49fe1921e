package store

import (
	"context"
	"unicode/utf8"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/service/problem"
)

// PublishTemplate records a release, whose root filesystem is already in the blob store, and points ref's tag at it.
// The default organization's default template gets a warm pool when it first appears.
func (s *Store) PublishTemplate(ctx context.Context, org OrgID, ref engine.TemplateRef, manifest []byte) (engine.Template, error) {
	parsed, digest, err := ParseManifest(manifest)
	if err != nil {
		return engine.Template{}, err
	}
	var created micros
	err = s.write(ctx, s.durable, func(t *transaction) (err error) {
		if err = s.exclude(t, releasesLock); err == nil {
			created, err = t.publish(org, ref, manifest)
		}
		return err
	})
	return engine.Template{Name: ref.Name, Tag: ref.Tag, Digest: digest, Manifest: parsed, CreatedAt: created.time()}, err
}

// publish returns when the release was first recorded. The transaction must hold releasesLock exclusively.
func (t *transaction) publish(org OrgID, ref engine.TemplateRef, manifest []byte) (created micros, err error) {
	parsed, digest, err := ParseManifest(manifest)
	if err != nil {
		return 0, err
	}
	if err := t.admitSnapshotRelease(org, ref, parsed.Snapshot); err != nil {
		return 0, err
	}
	// The release may have been pruned a moment ago.
	if err := t.exec(`DELETE FROM stale_prefixes WHERE prefix = $1`, blob.BasePrefix(digest)); err != nil {
		return 0, err
	}
	t.announce(TopicPools)
	err = t.row(`
		INSERT INTO releases (org_id, name, digest, manifest, rootfs, created_at, snapshot_id) VALUES ($1, $2, $3, $4, $5, $6, NULLIF($7, ''))
		ON CONFLICT (org_id, name, digest) DO UPDATE SET rootfs = $5 RETURNING created_at`,
		org, ref.Name, digest, string(manifest), parsed.Rootfs.Digest, t.now, parsed.Snapshot).Scan(&created)
	if err != nil {
		return 0, err
	}
	return created, t.tag(org, ref, digest)
}

// ParseManifest is engine.ParseManifest for a manifest that is to be stored, as text.
func ParseManifest(manifest []byte) (engine.Manifest, engine.Digest, error) {
	if !utf8.Valid(manifest) {
		return engine.Manifest{}, "", problem.ManifestNotUTF8()
	}
	return engine.ParseManifest(manifest)
}

func (t *transaction) tag(org OrgID, ref engine.TemplateRef, digest engine.Digest) error {
	added, err := t.affect(`INSERT INTO tags (org_id, name, tag, digest) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		org, ref.Name, ref.Tag, digest)
	switch {
	case err != nil:
		return err
	case added == 0:
		return t.exec(`UPDATE tags SET digest = $4 WHERE org_id = $1 AND name = $2 AND tag = $3`, org, ref.Name, ref.Tag, digest)
	case org == DefaultOrg && ref.String() == engine.DefaultTemplate:
		return t.setPool(org, ref, engine.DefaultPoolSize)
	default:
		return nil
	}
}

const taggedReleases = `SELECT name, tag, digest, manifest, created_at FROM tags JOIN releases USING (org_id, name, digest)`

// sharedNames is engine.IsSharedTemplate in SQL.
const sharedNames = `('` + engine.DefaultTemplate + `', '` + engine.DefaultE2BTemplate + `')`

// visible selects the releases of organization $1, and each shared one unless $1 has its own of that name.
const visible = ` WHERE (org_id = $1 OR (` + isShared + `
	AND NOT EXISTS (SELECT 1 FROM tags own WHERE own.org_id = $1 AND own.name = releases.name)))`

func scanTemplate(row scanner) (engine.Template, error) {
	var template engine.Template
	var manifest []byte
	var created micros
	err := row.Scan(&template.Name, &template.Tag, &template.Digest, &manifest, &created)
	if err == nil {
		template.Manifest, _, err = engine.ParseManifest(manifest)
	}
	template.CreatedAt = created.time()
	return template, err
}

// Template resolves a reference. One by digest gives no tag.
func (s *Store) Template(ctx context.Context, org OrgID, ref engine.TemplateRef) (engine.Template, error) {
	query, which := taggedReleases+visible+` AND name = $2 AND tag = $3`, ref.Tag
	if ref.DigestPrefix != "" {
		query = `SELECT name, '', digest, manifest, created_at FROM releases` + visible + ` AND name = $2 AND digest LIKE $3 LIMIT 2`
		which = ref.DigestPrefix + "%"
	}
	found, err := list(ctx, s, scanTemplate, query, org, ref.Name, which)
	switch {
	case err != nil:
		return engine.Template{}, err
	case len(found) == 0 && ref.String() == engine.DefaultTemplate:
		return engine.Template{}, problem.DefaultTemplateMissing(ref)
	case len(found) == 0:
		return engine.Template{}, problem.NoSuchTemplate(ref)
	case len(found) > 1 && found[0].Digest != found[1].Digest:
		return engine.Template{}, problem.AmbiguousRelease(ref)
	}
	return found[0], nil
}

// ReleaseNames lists the names of the releases whose digest starts so. Those that have a tag come first.
func (s *Store) ReleaseNames(ctx context.Context, org OrgID, digestPrefix string) ([]engine.TemplateRef, error) {
	scan := func(row scanner) (ref engine.TemplateRef, err error) {
		err = row.Scan(&ref.Name, &ref.DigestPrefix)
		return ref, err
	}
	return list(ctx, s, scan, `SELECT name, digest FROM releases`+visible+` AND digest LIKE $2 ORDER BY NOT EXISTS (
		SELECT 1 FROM tags t WHERE t.org_id = releases.org_id AND t.name = releases.name AND t.digest = releases.digest), name`,
		org, digestPrefix+"%")
}

// Templates lists the tags that the organization can use, by name and tag, starting after the given one.
func (s *Store) Templates(ctx context.Context, org OrgID, after engine.TemplateRef, limit int) ([]engine.Template, error) {
	return list(ctx, s, scanTemplate, taggedReleases+visible+` AND (name, tag) > ($2, $3) ORDER BY name, tag LIMIT $4`,
		org, after.Name, after.Tag, limit)
}
