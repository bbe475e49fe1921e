package api

import (
	"io"
	"mime/multipart"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
)

// TemplateParam names a template in the query, since its name may hold slashes.
type TemplateParam struct {
	Ref string `query:"ref" required:"true" doc:"NAME, NAME:TAG or NAME@DIGEST."`
}

type removeTemplateInput struct {
	TemplateParam
	KeyParam
}

type listTemplatesInput struct {
	PageParams
	Ref string `query:"ref" doc:"Returns just the release that this names, or 404."`
}

type publishTemplateInput struct {
	Name string `query:"name" required:"true" doc:"NAME or NAME:TAG."`
}

func (s *Server) templateRoutes() {
	const path = "/v1/templates"
	route(s, get("listTemplates", path, "List templates by name and tag"), s.listTemplates)
	route(s, op("publishTemplate", http.MethodPost, path, http.StatusCreated, "Upload a release, and point a tag at it"),
		func(c *call, in *publishTemplateInput) (engine.Template, error) {
			return s.Templates.Publish(c, c.Caller, in.Name, &releaseUpload{r: c.r})
		})
	// The body is described only now, or huma would read it whole before the handler could stream it.
	s.api.OpenAPI().Paths[path].Post.RequestBody = &huma.RequestBody{
		Required:    true,
		Description: "The manifest, then the root filesystem that it describes.",
		Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: &huma.Schema{
			Type: huma.TypeObject, Required: []string{"manifest", "rootfs"},
			Properties: map[string]*huma.Schema{"manifest": binarySchema, "rootfs": binarySchema},
		}}},
	}
	route(s, op("tagTemplate", http.MethodPost, path+":tag", http.StatusOK, "Point a tag at a release"), keyed(s.Templates.Tag))
	route(s, op("removeTemplate", http.MethodDelete, path, http.StatusOK, "Remove a tag and its pool"),
		func(c *call, in *removeTemplateInput) (acknowledgement, error) {
			return s.Templates.Remove(c, c.Caller, in.Ref, in.key(c))
		})
	stream(s, streamed(get("exportTemplate", path+":export", "Download a release's files"), tarType,
		binarySchema, "A tar of the root filesystem. A transfer that fails is cut off."),
		func(c *call, in *TemplateParam) error {
			return c.copyAs(tarType)(s.Templates.Export(c, c.Caller, in.Ref))
		})
	route(s, op("prune", http.MethodPost, "/v1/prune", http.StatusOK, "Drop the releases that nothing needs"), keyed(s.Templates.Prune))
	route(s, get("listPools", "/v1/pools", "List warm pools"), paged(s.Pools.List))
	route(s, op("setPool", http.MethodPut, "/v1/pools", http.StatusOK, "Size a template's warm pool"), keyed(s.Pools.Set))
}

func (s *Server) listTemplates(c *call, in *listTemplatesInput) (engine.Page[engine.Template], error) {
	if in.Ref == "" {
		return s.Templates.List(c, c.Caller, in.page())
	}
	template, err := s.Templates.Get(c, c.Caller, in.Ref)
	return engine.Page[engine.Template]{Data: []engine.Template{template}}, err
}

// releaseUpload implements service.ReleaseUpload for a multipart request.
type releaseUpload struct {
	r     *http.Request
	parts *multipart.Reader
}

func (u *releaseUpload) Manifest() (manifest []byte, err error) {
	if u.parts, err = u.r.MultipartReader(); err != nil {
		return nil, &refusal{
			status: http.StatusUnsupportedMediaType,
			body:   invalid("the body is not multipart/form-data: send the parts manifest and rootfs"),
		}
	}
	part, err := u.next("manifest")
	if err != nil {
		return nil, err
	}
	if manifest, err = io.ReadAll(io.LimitReader(part, maxBodyBytes+1)); err != nil {
		return nil, invalid("the manifest was cut short: send it again")
	}
	if len(manifest) > maxBodyBytes {
		return nil, &refusal{status: http.StatusRequestEntityTooLarge, body: invalid("the manifest is over %d bytes", maxBodyBytes)}
	}
	return manifest, nil
}

func (u *releaseUpload) Rootfs() (io.Reader, error) { return u.next("rootfs") }

func (u *releaseUpload) next(name string) (io.Reader, error) {
	part, err := u.parts.NextRawPart()
	if err != nil || part.FormName() != name {
		return nil, invalid("the part %s is missing: send manifest first, then rootfs", name)
	}
	return part, nil
}
