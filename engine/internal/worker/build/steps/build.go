package steps

import (
	"context"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
)

// build is the state of one Run.
type build struct {
	Env
	request engine.CreateBuild
	cache   *cache

	stages  []dockerfile.Stage
	images  map[string]image.Image // by base
	content map[position][]engine.Digest
	// built has the files of the stages that are done.
	built []layer
	// known has the results that this build has made or used.
	known map[key]layer

	buildVM *liveBuildVM
	// mounts is the path of the build's copy of the cache mounts' image, once a step needs it.
	mounts string
	// closeErr collects the errors from closing build VMs.
	closeErr error
}

func newBuild(env Env, request engine.CreateBuild) *build {
	return &build{
		Env: env, request: request, cache: &cache{dir: env.CacheDir, scratch: env.ScratchDir},
		images: map[string]image.Image{}, content: map[position][]engine.Digest{}, known: map[key]layer{},
	}
}

// layer is a stage's filesystem after some step: the image at path, or else a template's image, or else empty.
type layer struct {
	id       LayerID
	path     string
	template *workerapi.Release

	// origin and lineage are Result's Template and Lineage.
	origin  *workerapi.Release
	lineage []LayerID
}

// after returns the layer with its history, given the layer that it was made from.
func (l layer) after(parent layer) layer {
	l.origin, l.lineage = parent.origin, append([]LayerID{l.id}, parent.lineage...)
	return l
}

func (l layer) empty() bool { return l.path == "" && l.template == nil }

func (b *build) emptyLayer() layer { return layer{id: LayerID(inputs{DiskMiB: b.Size.DiskMiB}.key())} }

// pathOf returns the path of a layer's image, which must not be written.
func (b *build) pathOf(ctx context.Context, files layer) (string, error) {
	switch {
	case files.template != nil:
		return b.TemplateImage(ctx, *files.template)
	case files.empty():
		path := b.cache.scratchPath()
		return path, disk.Blank(ctx, path, b.Size.DiskMiB)
	}
	return files.path, nil
}

func (b *build) buildStage(ctx context.Context, index int) error {
	var files layer
	// A step that only changes the configuration counts as cached if the one before it does.
	cached := !b.request.NoCache
	for i, step := range b.stages[index].Steps {
		at := position{index, i}
		report := b.reporter(at)
		report.started()
		err := ctx.Err()
		if err == nil && i == 0 {
			files, cached, err = b.from(ctx, at, report)
		} else if err == nil && step.ChangesFiles() {
			parent := files
			files, cached, err = b.change(ctx, at, parent, report)
			files = files.after(parent)
		}
		if err != nil {
			return report.failure(err)
		}
		report.finished(cached && !b.request.NoCache)
	}
	b.built = append(b.built, files)
	return nil
}

func (b *build) from(ctx context.Context, at position, report *reporter) (files layer, cached bool, err error) {
	stage := b.stages[at.stage]
	if stage.Parent != dockerfile.NoStage {
		return b.built[stage.Parent], true, nil
	}
	if stage.Base == "" {
		return b.emptyLayer(), true, nil
	}
	if release, isTemplate := b.Templates[stage.Base]; isTemplate {
		return layer{id: LayerID(release.Manifest.Rootfs.Digest.Hex()), template: &release, origin: &release}, true, nil
	}
	base := b.images[stage.Base]
	k := inputs{DiskMiB: b.Size.DiskMiB, Image: base.ID}.key()
	if files, hit := b.lookUp(k, true); hit {
		return files.after(layer{}), true, nil
	}
	if err := b.needBuildVM(ctx, at, b.emptyLayer()); err != nil {
		return files, false, err
	}
	for _, imageLayer := range base.Layers {
		if err := b.applyLayer(ctx, imageLayer, report); err != nil {
			return files, false, err
		}
	}
	// An image always unpacks to the same files, so the steps after it stay cached when it is unpacked again.
	files, err = b.checkpoint(ctx, k, LayerID(k))
	return files.after(layer{}), false, err
}

func (b *build) applyLayer(ctx context.Context, imageLayer image.Layer, report *reporter) error {
	content, err := imageLayer.Open(ctx, report.transfer)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := b.buildVM.ApplyLayer(ctx, content); err != nil {
		return fmt.Errorf("unpack the layer %s: %w", imageLayer.Name, err)
	}
	return nil
}

// change runs a RUN, COPY, ADD or WORKDIR, unless its result is cached.
func (b *build) change(ctx context.Context, at position, parent layer, report *reporter) (files layer, cached bool, err error) {
	step, in := b.step(at), b.inputsAt(at, parent.id)
	downloads := map[*dockerfile.Download]download{}
	// A URL without a checksum must be fetched first, since its content is part of the cache key.
	for _, part := range step.Copies {
		if wanted := part.Download; wanted != nil && wanted.Checksum == "" {
			if downloads[wanted], err = b.download(ctx, *wanted, report); err != nil {
				return files, false, err
			}
			in.Content = append(in.Content, downloads[wanted].digest)
		}
	}
	k := in.key()
	in.Policy = &b.Policy
	keyIfRefused := in.key()
	forced := b.request.NoCache || b.request.NoCacheFrom > 0 && step.Line >= b.request.NoCacheFrom
	for _, k := range []key{keyIfRefused, k} {
		if files, hit := b.lookUp(k, !forced); hit {
			return files, true, nil
		}
	}
	for _, part := range step.Copies {
		if wanted := part.Download; wanted != nil && wanted.Checksum != "" {
			if downloads[wanted], err = b.download(ctx, *wanted, report); err != nil {
				return files, false, err
			}
		}
	}
	if err := b.needBuildVM(ctx, at, parent); err != nil {
		return files, false, err
	}
	refusals := b.refusals()
	if err := b.execute(ctx, step, downloads, report); err != nil {
		return files, false, err
	}
	if b.refusals() > refusals {
		k = keyIfRefused
	}
	files, err = b.checkpoint(ctx, k, newLayerID())
	return files, false, err
}

func (b *build) refusals() int64 {
	if b.Refusals == nil {
		return 0
	}
	return b.Refusals()
}

// lookUp tries this build's own results first. They may not have reached the cache yet, and two stages with the same
// first steps must get the same files, or the next build would find only one of them.
func (b *build) lookUp(k key, earlierBuilds bool) (files layer, hit bool) {
	if files, hit = b.known[k]; !hit && earlierBuilds {
		if files, hit = b.cache.get(k); hit {
			b.known[k] = files
		}
	}
	return files, hit
}

func (b *build) checkpoint(ctx context.Context, k key, id LayerID) (layer, error) {
	files := layer{id: id, path: b.cache.scratchPath()}
	if err := b.buildVM.Checkpoint(ctx, files.path); err != nil {
		return layer{}, fmt.Errorf("save the step's result: %w", err)
	}
	b.buildVM.holds, b.known[k] = id, files
	b.cache.put(k, files)
	return files, nil
}
