package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Templates manages templates' releases and the tags that point at them.
type Templates struct {
	*shared
	builds *Builds
}

// Get returns the release that NAME, NAME:TAG, NAME@DIGEST or a digest alone refers to.
func (s *Templates) Get(ctx context.Context, caller Caller, ref string) (engine.Template, error) {
	_, template, err := s.resolve(ctx, caller, ref)
	return template, err
}

func (s *Templates) resolve(ctx context.Context, caller Caller, text string) (engine.TemplateRef, engine.Template, error) {
	ref, err := engine.ParseTemplateRef(text)
	if err != nil {
		return ref, engine.Template{}, err
	}
	template, err := s.Store.Template(ctx, caller.Org, ref)
	if digest, isDigest := ref.BareDigest(); isDigest && engine.CodeOf(err) == engine.CodeNotFound {
		return s.resolveDigest(ctx, caller, digest)
	}
	return ref, template, withAdvice(ref, err)
}

// resolveDigest finds a release by its digest alone, as the lists print it. Any of the release's names will do.
func (s *Templates) resolveDigest(
	ctx context.Context, caller Caller, digest string,
) (ref engine.TemplateRef, template engine.Template, err error) {
	refs, err := s.Store.ReleaseNames(ctx, caller.Org, digest)
	switch {
	case err != nil:
		return ref, template, err
	case len(refs) == 0:
		return ref, template, engine.Errorf(engine.CodeNotFound, "no template has the digest %s: see `space template ls`", digest).
			WithReason(engine.ReasonNoTemplate)
	case slices.ContainsFunc(refs, func(other engine.TemplateRef) bool { return other.DigestPrefix != refs[0].DigestPrefix }):
		return ref, template, invalid("%s matches several releases: give more digits", digest)
	}
	template, err = s.Store.Template(ctx, caller.Org, refs[0])
	return refs[0], template, err
}

func releaseOf(template engine.Template) workerapi.Release {
	return workerapi.Release{Digest: template.Digest, Manifest: template.Manifest}
}

// List returns the templates by name and tag.
func (s *Templates) List(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Template], error) {
	after, err := parseCursor(page, engine.ParseTemplateRef)
	if err != nil {
		return engine.Page[engine.Template]{}, err
	}
	templates, err := s.Store.Templates(ctx, caller.Org, after, page.size()+1)
	return pageOf(page, templates, func(last engine.Template) string { return last.Name + ":" + last.Tag }), err
}

// ReleaseUpload is a release that a client is sending. Publish reads the manifest first.
type ReleaseUpload interface {
	Manifest() ([]byte, error)
	Rootfs() (io.Reader, error)
}

// Publish stores a release and points a tag at it. It takes no key, since a release is named by its content.
func (s *Templates) Publish(ctx context.Context, caller Caller, name string, upload ReleaseUpload) (engine.Template, error) {
	ref, err := caller.tagToMove(name)
	if err != nil {
		return engine.Template{}, err
	}
	manifest, err := upload.Manifest()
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
	if len(parsed.Parents) > 0 { // they could be another organization's
		return engine.Template{}, invalid("an uploaded manifest cannot name parents: upload the whole image")
	}
	var template engine.Template
	err = s.Store.HoldBlob(ctx, caller.Org, parsed.Rootfs, func(ctx context.Context) (err error) {
		if err = s.storeRootfs(ctx, upload, parsed.Rootfs); err == nil {
			template, err = s.Store.PublishTemplate(ctx, caller.Org, ref, manifest)
		}
		return err
	})
	return template, err
}

func (s *Templates) storeRootfs(ctx context.Context, upload ReleaseUpload, rootfs engine.Rootfs) error {
	part, err := upload.Rootfs()
	if err != nil {
		return err
	}
	err = s.Blobs.Put(ctx, blob.RootfsKey(rootfs.Digest), blob.Verified(part, rootfs.Digest, rootfs.Size), rootfs.Size)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the root filesystem was cut short: send it again")
	}
	return err
}

// Export opens a tar of a release's root filesystem.
func (s *Templates) Export(ctx context.Context, caller Caller, ref string) (io.ReadCloser, error) {
	template, err := s.Get(ctx, caller, ref)
	if err := cmp.Or(err, store.RequireImage(template, "be exported")); err != nil {
		return nil, err
	}
	workers, err := s.candidates(ctx)
	if err != nil {
		return nil, err
	}
	choice, err := placement.Place(workers, releaseOf(template), engine.Resources{VCPU: 1, MemoryMiB: engine.MinMemoryMiB})
	if err != nil {
		return nil, err
	}
	builder, err := s.builder(ctx, choice.Worker.ID)
	if err != nil {
		return nil, err
	}
	return builder.Export(ctx, releaseOf(template))
}
