package api

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func (s *Server) templateRoutes() {
	const path = "/v1/templates"
	route(s, get("listTemplates", path, "List templates by name and tag"), s.listTemplates)
	route(s, op("publishTemplate", http.MethodPost, path, http.StatusCreated, "Upload a release, and point a tag at it"), s.publishTemplate)
	// The body is described only now, or huma would read it whole before the handler could stream it.
	s.api.OpenAPI().Paths[path].Post.RequestBody = &huma.RequestBody{
		Required:    true,
		Description: "The manifest, then the root filesystem that it describes.",
		Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: &huma.Schema{
			Type: huma.TypeObject, Required: []string{"manifest", "rootfs"}, Properties: map[string]*huma.Schema{"manifest": binarySchema, "rootfs": binarySchema},
		}}},
	}
	route(s, op("tagTemplate", http.MethodPost, path+":tag", http.StatusOK, "Point a tag at a release"), s.tagTemplate)
	route(s, op("removeTemplate", http.MethodDelete, path, http.StatusOK, "Remove a tag and its pool"), s.removeTemplate)
	export := get("exportTemplate", path+":export", "Download a release's files")
	export.Responses = map[string]*huma.Response{"200": {
		Description: "A tar of the root filesystem. A transfer that fails is cut off.",
		Content:     map[string]*huma.MediaType{tarType: {Schema: binarySchema}},
	}}
	stream(s, export, s.exportTemplate)
	route(s, op("prune", http.MethodPost, "/v1/prune", http.StatusOK, "Drop the releases that nothing needs"), s.prune)
}

func (s *Server) resolveTemplate(c *call, text string) (engine.TemplateRef, engine.Template, error) {
	ref, err := engine.ParseTemplateRef(text)
	if err != nil {
		return ref, engine.Template{}, err
	}
	template, err := s.Store.Template(c, c.Org, ref)
	if digest, isDigest := ref.BareDigest(); isDigest && engine.CodeOf(err) == engine.CodeNotFound {
		return s.resolveDigest(c, digest)
	}
	return ref, template, withAdvice(ref, err)
}

// resolveDigest finds a release by its digest alone, as the lists print it. Any of the release's names will do.
func (s *Server) resolveDigest(c *call, digest string) (ref engine.TemplateRef, template engine.Template, err error) {
	refs, err := s.Store.ReleaseNames(c, c.Org, digest)
	switch {
	case err != nil:
		return ref, template, err
	case len(refs) == 0:
		return ref, template, engine.Errorf(engine.CodeNotFound, "no template has the digest %s: see `space template ls`", digest).
			WithReason(engine.ReasonNoTemplate)
	case slices.ContainsFunc(refs, func(other engine.TemplateRef) bool { return other.DigestPrefix != refs[0].DigestPrefix }):
		return ref, template, invalid("%s matches several releases: give more digits", digest)
	}
	template, err = s.Store.Template(c, c.Org, refs[0])
	return refs[0], template, err
}

func releaseOf(template engine.Template) workerapi.Release {
	return workerapi.Release{Digest: template.Digest, Manifest: template.Manifest}
}

type listTemplatesInput struct {
	PageParams
	Ref string `query:"ref" doc:"Returns just the release that this names, or 404."`
}

func (s *Server) listTemplates(c *call, in *listTemplatesInput) (engine.Page[engine.Template], error) {
	if in.Ref != "" {
		_, template, err := s.resolveTemplate(c, in.Ref)
		return engine.Page[engine.Template]{Data: []engine.Template{template}}, err
	}
	after, err := parseCursor(in.PageParams, engine.ParseTemplateRef)
	if err != nil {
		return engine.Page[engine.Template]{}, err
	}
	templates, err := s.Store.Templates(c, c.Org, after, in.size()+1)
	return pageOf(in.PageParams, templates, func(last engine.Template) string { return last.Name + ":" + last.Tag }), err
}

type publishTemplateInput struct {
	Name string `query:"name" required:"true" doc:"NAME or NAME:TAG."`
}

// publishTemplate takes no idempotency key: a release is named by its content.
func (s *Server) publishTemplate(c *call, in *publishTemplateInput) (engine.Template, error) {
	ref, err := c.tagToMove(in.Name)
	if err != nil {
		return engine.Template{}, err
	}
	parts, err := c.r.MultipartReader()
	if err != nil {
		return engine.Template{}, &refusal{
			status: http.StatusUnsupportedMediaType,
			body:   invalid("the body is not multipart/form-data: send the parts manifest and rootfs"),
		}
	}
	manifest, err := readManifest(parts)
	if err != nil {
		return engine.Template{}, err
	}
	parsed, _, err := store.ParseManifest(manifest)
	if err != nil {
		return engine.Template{}, err
	}
	if parsed.Snapshot != "" {
		return engine.Template{}, invalid("an uploaded manifest cannot name a snapshot: make that template with `space snapshot template`")
	}
	var template engine.Template
	err = s.Store.HoldBlob(c, c.Org, parsed.Rootfs, func(ctx context.Context) (err error) {
		if err = s.storeRootfs(ctx, parts, parsed.Rootfs); err == nil {
			template, err = s.Store.PublishTemplate(ctx, c.Org, ref, manifest)
		}
		return err
	})
	return template, err
}

func nextPart(parts *multipart.Reader, name string) (io.Reader, error) {
	part, err := parts.NextRawPart()
	if err != nil || part.FormName() != name {
		return nil, invalid("the part %s is missing: send manifest first, then rootfs", name)
	}
	return part, nil
}

func readManifest(parts *multipart.Reader) ([]byte, error) {
	part, err := nextPart(parts, "manifest")
	if err != nil {
		return nil, err
	}
	manifest, err := io.ReadAll(io.LimitReader(part, maxBodyBytes+1))
	if err != nil {
		return nil, invalid("the manifest was cut short: send it again")
	}
	if len(manifest) > maxBodyBytes {
		return nil, &refusal{status: http.StatusRequestEntityTooLarge, body: invalid("the manifest is over %d bytes", maxBodyBytes)}
	}
	return manifest, nil
}

func (s *Server) storeRootfs(ctx context.Context, parts *multipart.Reader, rootfs engine.Rootfs) error {
	part, err := nextPart(parts, "rootfs")
	if err != nil {
		return err
	}
	err = s.Blobs.Put(ctx, blob.RootfsKey(rootfs.Digest), blob.Verified(part, rootfs.Digest, rootfs.Size), rootfs.Size)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the root filesystem was cut short: send it again")
	}
	return err
}
