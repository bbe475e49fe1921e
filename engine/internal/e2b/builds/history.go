package builds

import (
	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

// history is what is still known of an organization's builds.
type history struct {
	ids map[release]buildID
	// counts is by the template's id.
	counts map[string]int
}

type release struct {
	templateID string
	digest     engine.Digest
}

func (s server) history(c *edge.Call) (history, error) {
	h := history{ids: map[release]buildID{}, counts: map[string]int{}}
	builds, err := service.All(c, c.Caller, s.Builds.List)
	if err != nil {
		return h, err
	}
	made := map[engine.BuildID]release{}
	for _, build := range builds {
		h.counts[IDOf(build.Template)]++
		if build.Digest != nil {
			made[build.ID] = release{IDOf(build.Template), *build.Digest}
		}
	}
	items, err := s.Stash.AllStashed(c, c.Org, buildStash)
	for _, item := range items {
		if r, err := recordOf(item); err == nil {
			h.ids[made[r.Native]] = buildID(item.Name)
		}
	}
	return h, err
}

// buildOf returns the id of the last build that made a release. For one that is older or native, the start of its digest serves.
func (h history) buildOf(template engine.Template) buildID {
	if id, known := h.ids[release{IDOf(template.Name), template.Digest}]; known {
		return id
	}
	id, _ := uuid.Parse(template.Digest.Hex()[:32]) // They are hex digits.
	return buildID(id.String())
}

// pin resolves a tag that may be a build's id. A real tag of that form wins.
func (s server) pin(c *edge.Call, ref engine.TemplateRef) (engine.TemplateRef, error) {
	if id, err := uuid.Parse(ref.Tag); err != nil || id.String() != ref.Tag {
		return ref, nil // It is an ordinary tag.
	}
	if _, err := s.Templates.Get(c, c.Caller, ref.String()); !isMissing(err) {
		return ref, err
	}
	pinned := engine.TemplateRef{Name: ref.Name, DigestPrefix: "sha256:" + string(edge.Shorten("_"+ref.Tag))}
	r, err := s.record(c, ref.Name, buildID(ref.Tag))
	if isMissing(err) {
		return pinned, nil
	}
	var build engine.Build
	if err == nil && r.Native != "" {
		build, err = s.Builds.Get(c, c.Caller, r.Native, 0)
	}
	if err != nil {
		return ref, err
	}
	if build.Digest == nil {
		return ref, engine.Errorf(engine.CodeNotFound, "build %s of template %s has not succeeded", ref.Tag, ref.Name)
	}
	pinned.DigestPrefix = string(*build.Digest)
	return pinned, nil
}
