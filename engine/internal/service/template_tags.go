package service

import (
	"context"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// tagToMove parses the name of a tag that the caller wants to point at a release.
func (c Caller) tagToMove(text string) (engine.TemplateRef, error) {
	ref, err := engine.ParseTemplateRef(text)
	switch {
	case err != nil:
		return ref, err
	case ref.Tag == "":
		return ref, invalid("a template is published under NAME or NAME:TAG: its digest comes from its manifest")
	case c.Org == store.DefaultOrg && engine.IsSharedTemplate(ref.Name):
		return ref, c.RequireAdmin("replace the template that every organization uses")
	}
	return ref, nil
}

// TagTemplate asks to point a tag at a release.
type TagTemplate struct {
	Source string `json:"source" doc:"NAME, NAME:TAG or NAME@DIGEST."`
	Target string `json:"target" doc:"NAME or NAME:TAG."`
}

// Tag points a tag at a release.
func (s *Templates) Tag(ctx context.Context, caller Caller, request TagTemplate, key Key) (engine.Template, error) {
	target, err := caller.tagToMove(request.Target)
	if err != nil {
		return engine.Template{}, err
	}
	return once(ctx, s.shared, caller, key, request, func(seed) (engine.Template, error) {
		_, source, err := s.resolve(ctx, caller, request.Source)
		if err != nil {
			return engine.Template{}, err
		}
		return s.Store.TagTemplate(ctx, caller.Org, source, target)
	})
}

// Remove removes a tag and its warm pool.
func (s *Templates) Remove(ctx context.Context, caller Caller, text string, key Key) (Acknowledgement, error) {
	return once(ctx, s.shared, caller, key, struct{ Ref string }{text}, func(seed) (Acknowledgement, error) {
		ref, template, err := s.resolve(ctx, caller, text)
		if err == nil && strings.HasPrefix(text, "sha256:") && template.Tag == "" {
			err = s.requireOneName(ctx, caller, template)
		}
		if err == nil && caller.Org == store.DefaultOrg && engine.IsSharedTemplate(ref.Name) {
			err = caller.RequireAdmin("remove the template that every organization uses (`space up` brings it back)")
		}
		if err == nil {
			err = s.Store.RemoveTemplate(ctx, caller.Org, template)
		}
		return Acknowledgement{OK: true}, err
	})
}

// requireOneName refuses to choose among the names of a release that was given by its digest alone.
func (s *Templates) requireOneName(ctx context.Context, caller Caller, template engine.Template) error {
	refs, err := s.Store.ReleaseNames(ctx, caller.Org, string(template.Digest))
	if err == nil && len(refs) > 1 {
		return invalid("the release has several names, such as %s and %s: give one as NAME@%s", refs[0].Name, refs[1].Name, template.Digest)
	}
	return err
}
