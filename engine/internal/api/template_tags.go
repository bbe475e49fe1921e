package api

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
)

// tagToMove parses the name of a tag that the caller wants to point at a release.
func (p Principal) tagToMove(text string) (engine.TemplateRef, error) {
	ref, err := engine.ParseTemplateRef(text)
	switch {
	case err != nil:
		return ref, err
	case ref.Tag == "":
		return ref, invalid("a template is published under NAME or NAME:TAG: its digest comes from its manifest")
	case p.Org == store.DefaultOrg && ref.Name == engine.DefaultTemplate:
		return ref, p.requireAdmin("replace the template that every organization uses")
	}
	return ref, nil
}

type tagTemplate struct {
	Source string `json:"source" doc:"NAME, NAME:TAG or NAME@DIGEST."`
	Target string `json:"target" doc:"NAME or NAME:TAG."`
}

type tagTemplateInput struct {
	KeyParam
	Body tagTemplate
}

func (s *Server) tagTemplate(c *call, in *tagTemplateInput) (engine.Template, error) {
	target, err := c.tagToMove(in.Body.Target)
	if err != nil {
		return engine.Template{}, err
	}
	return once(s, c, in.KeyParam, in.Body, func(seed) (engine.Template, error) {
		_, source, err := s.resolveTemplate(c, in.Body.Source)
		if err != nil {
			return engine.Template{}, err
		}
		return s.Store.TagTemplate(c, c.Org, source, target)
	})
}

// TemplateParam names a template in the query, since its name may hold slashes.
type TemplateParam struct {
	Ref string `query:"ref" required:"true" doc:"NAME, NAME:TAG or NAME@DIGEST."`
}

type removeTemplateInput struct {
	TemplateParam
	KeyParam
}

func (s *Server) removeTemplate(c *call, in *removeTemplateInput) (acknowledgement, error) {
	return once(s, c, in.KeyParam, in.TemplateParam, func(seed) (acknowledgement, error) {
		ref, template, err := s.resolveTemplate(c, in.Ref)
		if err == nil && strings.HasPrefix(in.Ref, "sha256:") && template.Tag == "" {
			err = s.requireOneName(c, template)
		}
		if err == nil && c.Org == store.DefaultOrg && ref.Name == engine.DefaultTemplate {
			err = c.requireAdmin("remove the template that every organization uses (`space up` brings it back)")
		}
		if err == nil {
			err = s.Store.RemoveTemplate(c, c.Org, template)
		}
		return acknowledgement{OK: true}, err
	})
}

// requireOneName refuses to choose among the names of a release that was given by its digest alone.
func (s *Server) requireOneName(c *call, template engine.Template) error {
	refs, err := s.Store.ReleaseNames(c, c.Org, string(template.Digest))
	if err == nil && len(refs) > 1 {
		return invalid("the release has several names, such as %s and %s: give one as NAME@%s", refs[0].Name, refs[1].Name, template.Digest)
	}
	return err
}

func (s *Server) exportTemplate(c *call, in *TemplateParam) error {
	_, template, err := s.resolveTemplate(c, in.Ref)
	if err := cmp.Or(err, store.RequireImage(template, "be exported")); err != nil {
		return err
	}
	workers, err := s.candidates(c)
	if err != nil {
		return err
	}
	choice, err := fleet.Place(workers, releaseOf(template), engine.Resources{VCPU: 1, MemoryMiB: engine.MinMemoryMiB})
	if err != nil {
		return err
	}
	builder, err := s.builder(c, choice.Worker.ID)
	if err != nil {
		return err
	}
	files, err := builder.Export(c, releaseOf(template))
	if err != nil {
		return err
	}
	defer files.Close()
	if _, err := io.Copy(startStream(c.w, tarType), files); err != nil {
		panic(http.ErrAbortHandler) // A clean end would say that this was all.
	}
	return nil
}
