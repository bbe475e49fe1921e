package client

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"

	"example.com/space/engine"
)

const templatesPath = "/v1/templates"

// Templates lists every tag of every template.
func (c *Client) Templates(ctx context.Context) ([]engine.Template, error) {
	return fetchAll[engine.Template](ctx, c, c.api(http.MethodGet, templatesPath))
}

// Template resolves name, name:tag or name@sha256:<hex>.
func (c *Client) Template(ctx context.Context, ref string) (engine.Template, error) {
	if _, err := engine.ParseTemplateRef(ref); err != nil {
		return engine.Template{}, err
	}
	r := c.api(http.MethodGet, templatesPath).with("ref", ref)
	page, err := fetch[engine.Page[engine.Template]](ctx, c, r)
	if err != nil {
		return engine.Template{}, err
	}
	if len(page.Data) == 0 {
		return engine.Template{}, engine.Errorf(engine.CodeNotFound, "there is no template %q", ref)
	}
	return page.Data[0], nil
}

// PublishTemplate uploads a release, and points name or name:tag at it. The engine checks rootfs against the manifest.
func (c *Client) PublishTemplate(ctx context.Context, name string, manifest []byte, rootfs io.Reader) (engine.Template, error) {
	// The form is written with an empty last part, and rootfs is spliced in as it is sent.
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	if err := form.WriteField("manifest", string(manifest)); err != nil {
		return engine.Template{}, err
	}
	if _, err := form.CreateFormFile("rootfs", "rootfs.ext4.zst"); err != nil {
		return engine.Template{}, err
	}
	splice := frame.Len()
	if err := form.Close(); err != nil {
		return engine.Template{}, err
	}
	r := c.api(http.MethodPost, templatesPath).with("name", name)
	r.header.Set("Content-Type", form.FormDataContentType())
	r.stream = io.MultiReader(bytes.NewReader(frame.Next(splice)), rootfs, &frame)
	return fetch[engine.Template](ctx, c, r)
}

// TagTemplate points target, a name or name:tag, at the release that source refers to.
func (c *Client) TagTemplate(ctx context.Context, source, target string) (engine.Template, error) {
	body := map[string]string{"source": source, "target": target}
	return fetch[engine.Template](ctx, c, c.api(http.MethodPost, templatesPath+":tag").withJSON(body))
}

// RemoveTemplate removes a tag. Its release stays until [Client.Prune] finds that nothing needs it.
func (c *Client) RemoveTemplate(ctx context.Context, ref string) error {
	return c.do(ctx, c.api(http.MethodDelete, templatesPath).with("ref", ref))
}

// ExportTemplate returns a tar of a release's files. If the transfer is cut short, reading fails.
func (c *Client) ExportTemplate(ctx context.Context, ref string) (io.ReadCloser, error) {
	return c.open(ctx, c.api(http.MethodGet, templatesPath+":export").with("ref", ref))
}

// Prune deletes unused releases and the disks of deleted sandboxes, and with All also the build cache.
func (c *Client) Prune(ctx context.Context, prune engine.Prune) (engine.Pruned, error) {
	return fetch[engine.Pruned](ctx, c, c.api(http.MethodPost, "/v1/prune").withJSON(prune))
}
