package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// TagTemplate points target at a release that the organization can use, which becomes a release of target's name too.
func (s *Store) TagTemplate(ctx context.Context, org OrgID, source engine.Template, target engine.TemplateRef) (engine.Template, error) {
	var created micros
	err := s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.exclude(t, releasesLock); err != nil {
			return err
		}
		if err := t.requireRelease(org, source.Digest); err != nil {
			return err
		}
		var manifest []byte
		err := t.row(`SELECT manifest FROM releases WHERE digest = $1 LIMIT 1`, source.Digest).Scan(&manifest)
		if err == nil {
			created, err = t.publish(org, target, manifest)
		}
		return err
	})
	return engine.Template{Name: target.Name, Tag: target.Tag, Digest: source.Digest, Manifest: source.Manifest,
		CreatedAt: created.time()}, err
}

// RemoveTemplate removes a resolved template's tag, or if it has none all tags of its name on its release, with their pools.
// The release stays until it is pruned.
func (s *Store) RemoveTemplate(ctx context.Context, org OrgID, template engine.Template) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.exclude(t, releasesLock); err != nil {
			return err
		}
		tags, err := collect(t, scanOne[string], `
			DELETE FROM tags WHERE org_id = $1 AND name = $2 AND (tag = $3 OR ($3 = '' AND digest = $4)) RETURNING tag`,
			org, template.Name, template.Tag, template.Digest)
		for i := 0; err == nil && i < len(tags); i++ {
			err = t.setPool(org, engine.TemplateRef{Name: template.Name, Tag: tags[i]}, 0)
		}
		var pinnedPools int64
		if err == nil && template.Tag == "" {
			t.announce(TopicPools)
			pinnedPools, err = t.affect(`
				DELETE FROM pools WHERE org_id = $1 AND EXISTS (
					SELECT 1 FROM releases WHERE name = $2 AND digest = $3 AND `+poolPinsRelease+`)`, org, template.Name, template.Digest)
		}
		if err != nil || len(tags) > 0 || pinnedPools > 0 {
			return err
		}
		var own bool
		err = t.row(`SELECT EXISTS (SELECT 1 FROM releases WHERE org_id = $1 AND name = $2 AND digest = $3)`, org, template.Name,
			template.Digest).Scan(&own)
		switch {
		case err != nil:
			return err
		case !own:
			return problem.SharedTemplateRemoval(template.Name)
		default:
			return problem.NoTagLeft(template.Name, template.Digest)
		}
	})
}
