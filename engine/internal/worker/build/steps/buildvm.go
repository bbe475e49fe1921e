package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/disk"
)

// mountsMiB bounds a scope's cache mounts. The image is sparse.
const mountsMiB = 32 << 10

// liveBuildVM is a running build VM, with its drives and the layer that its stage holds.
type liveBuildVM struct {
	*buildvm.BuildVM
	drives
	holds LayerID
}

// drives describes the drives that a build VM needs besides its stage.
type drives struct {
	sources []dockerfile.StageIndex
	mounts  bool
	// root is the VM's own disk, which only a RUN needs.
	root bool
}

func drivesOf(step dockerfile.Step) drives {
	isCache := func(mount dockerfile.Mount) bool { return mount.Kind == dockerfile.MountCache }
	return drives{sources: step.StageReads(), mounts: slices.ContainsFunc(step.Mounts(), isCache), root: step.Run != nil}
}

func (d drives) with(other drives) drives {
	sources := slices.Concat(d.sources, other.sources)
	slices.Sort(sources)
	return drives{sources: slices.Compact(sources), mounts: d.mounts || other.mounts, root: d.root || other.root}
}

func (d drives) covers(other drives) bool {
	both := d.with(other)
	return len(both.sources) == len(d.sources) && both.mounts == d.mounts && both.root == d.root
}

// drivesFor returns the drives for as many consecutive steps as one build VM can run.
func drivesFor(steps []dockerfile.Step) (all drives) {
	for _, step := range steps {
		more := all.with(drivesOf(step))
		if len(more.sources) > buildvm.MaxSources {
			break
		}
		all = more
	}
	return all
}

// needBuildVM makes sure that b.buildVM holds these files and has the drives that the step needs.
func (b *build) needBuildVM(ctx context.Context, at position, files layer) (err error) {
	if b.buildVM != nil && b.buildVM.holds == files.id && b.buildVM.covers(drivesOf(b.step(at))) {
		return nil
	}
	b.closeBuildVM()
	wanted := drivesFor(b.stages[at.stage].Steps[at.step:])
	spec := buildvm.Spec{Resources: b.Size, OpenGate: b.OpenGate, FilesOnly: !wanted.root}
	if !files.empty() {
		if spec.Stage, err = b.pathOf(ctx, files); err != nil {
			return err
		}
	}
	for _, source := range wanted.sources {
		path, err := b.pathOf(ctx, b.built[source])
		if err != nil {
			return err
		}
		spec.Sources = append(spec.Sources, path)
	}
	if wanted.mounts {
		if spec.Cache, err = b.cacheMounts(ctx); err != nil {
			return err
		}
	}
	started, err := buildvm.Start(ctx, b.BuildVM, spec)
	if err != nil {
		return fmt.Errorf("start the build's VM: %w", err)
	}
	b.buildVM = &liveBuildVM{BuildVM: started, drives: wanted, holds: files.id}
	return nil
}

// cacheMounts returns the build's own path to the cache mounts' image. A build VM writes to a reflink of it, and
// renames that over this path when it closes.
func (b *build) cacheMounts(ctx context.Context) (string, error) {
	if b.mounts != "" {
		return b.mounts, nil
	}
	kept, hit := b.cache.get(b.mountsKey())
	if !hit {
		kept.path = b.cache.scratchPath()
		if err := disk.Blank(ctx, kept.path, mountsMiB); err != nil {
			return "", err
		}
	}
	b.mounts = kept.path
	return b.mounts, nil
}

func (b *build) closeBuildVM() {
	if b.buildVM != nil {
		b.closeErr = errors.Join(b.closeErr, b.buildVM.Close())
		b.buildVM = nil
	}
}

// diskOf returns a stage's index among the build VM's sources.
func (f *liveBuildVM) diskOf(stage dockerfile.StageIndex) int { return slices.Index(f.sources, stage) }
