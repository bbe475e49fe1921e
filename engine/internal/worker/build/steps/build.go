package steps

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
	"example.com/space/engine/internal/keylock"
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
	runs    []*stageRun
	imports []importedCache

	// vmSlots limits the build VMs, and making has the keys whose results are being made or whose cache mounts are in use.
	vmSlots *semaphore.Weighted
	liveVMs atomic.Int32
	making  keylock.Locks[key]
	closing errgroup.Group

	mu sync.Mutex
	// known has the results that this build has made or used.
	known map[key]layer
	// used has them too, each after the one that it was made from, for an export.
	used []usedResult
	// mounts has the paths of the build's copies of cache mounts' images, once a step needs them.
	mounts map[key]string
}

func newBuild(env Env, request engine.CreateBuild) *build {
	return &build{
		Env: env, request: request, cache: &cache{dir: env.CacheDir, scratch: env.ScratchDir}, vmSlots: semaphore.NewWeighted(maxVMs),
		images: map[string]image.Image{}, content: map[position][]engine.Digest{}, known: map[key]layer{}, mounts: map[key]string{},
	}
}

// layer is a stage's filesystem after some step: the image at path, or else a template's image, or else empty.
type layer struct {
	id       LayerID
	path     string
	template *workerapi.Release
	// imported is set for a layer that an imported cache has.
	imported *packedResult

	// origin and lineage are Result's Template and Lineage.
	origin  *workerapi.Release
	lineage []LayerID
}

// after returns the layer with its history, given the layer that it was made from.
func (l layer) after(parent layer) layer {
	l.origin, l.lineage = parent.origin, append([]LayerID{l.id}, parent.lineage...)
	return l
}

func (l layer) localID() LayerID { return l.id }

func (l layer) empty() bool { return l.path == "" && l.template == nil }

func templateLayer(release workerapi.Release) layer {
	return layer{id: LayerID(release.Manifest.Rootfs.Digest.Hex()), template: &release, origin: &release}
}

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

// buildStages builds every stage as far as the stages that it reads allow, at the same time.
func (b *build) buildStages(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range b.runs {
		group.Go(func() error { return run.buildStage(ctx) })
	}
	return group.Wait()
}

// lookUp tries this build's own results first. They may not have reached the cache yet, and two stages with the same
// first steps must get the same files, or the next build would find only one of them. An imported cache comes before the
// worker's own, since its later steps fit only its own earlier ones.
func (b *build) lookUp(ctx context.Context, keys keyPair, parent layer, earlierBuilds bool) (files layer, hit bool) {
	b.mu.Lock()
	files, hit = b.known[keys.local]
	b.mu.Unlock()
	if hit || !earlierBuilds {
		return files, hit
	}
	files, hit = b.cache.get(keys.local)
	if imported, found := b.lookUpImported(ctx, keys, files); found {
		files, hit = imported, true
	}
	if hit {
		b.remember(keys, files, parent)
	}
	return files, hit
}

func (b *build) remember(keys keyPair, files, parent layer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.known[keys.local] = files
	b.used = append(b.used, usedResult{key: keys.portable, files: files, parent: parent})
}
