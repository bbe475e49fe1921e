package steps

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/disk"
)

// mountsMiB bounds a scope's cache mounts. The image is sparse.
const mountsMiB = 32 << 10

// maxVMs is how many stages of one build run at once.
var maxVMs = int64(min(max(runtime.NumCPU(), 2), 8))

// liveBuildVM is a running build VM, with its drives and the layer that its stage holds.
type liveBuildVM struct {
	*buildvm.BuildVM
	drives
	holds     LayerID
	mountsKey key
	// release frees its slot and its cache mounts.
	release func()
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

// drivesFor returns the drives for as many consecutive steps as one build VM can run, with the stages that are built.
func drivesFor(steps []dockerfile.Step, isBuilt func(dockerfile.StageIndex) bool) (all drives) {
	for _, step := range steps {
		more := all.with(drivesOf(step))
		if len(more.sources) > buildvm.MaxSources || slices.ContainsFunc(more.sources, func(s dockerfile.StageIndex) bool { return !isBuilt(s) }) {
			break
		}
		all = more
	}
	return all
}

// needVM makes sure that s.vm holds these files and has the drives that the step needs.
func (s *stageRun) needVM(ctx context.Context, at position, files layer) error {
	if s.vm != nil && s.vm.holds == files.id && s.vm.covers(drivesOf(s.step(at))) && s.vm.mountsKey == s.mountsKey {
		return nil
	}
	s.closeOwnVM()
	return s.startVM(ctx, files, drivesFor(s.stages[at.stage].Steps[at.step:], s.isBuilt))
}

func (s *stageRun) startVM(ctx context.Context, files layer, wanted drives) (err error) {
	spec := buildvm.Spec{Resources: s.Size, FilesOnly: !wanted.root}
	if !files.empty() {
		if spec.Stage, err = s.pathOf(ctx, files); err != nil {
			return err
		}
	}
	for _, source := range wanted.sources {
		path, err := s.pathOf(ctx, s.runs[source].result)
		if err != nil {
			return err
		}
		spec.Sources = append(spec.Sources, path)
	}
	unlockMounts := func() {}
	if wanted.mounts {
		if spec.Cache, unlockMounts, err = s.lockCacheMounts(ctx, s.mountsKey); err != nil {
			return err
		}
	}
	freeSlot, err := s.takeSlot(ctx)
	if err != nil {
		unlockMounts()
		return err
	}
	vm := &liveBuildVM{drives: wanted, holds: files.id, mountsKey: s.mountsKey, release: func() { freeSlot(); unlockMounts() }}
	if vm.BuildVM, err = buildvm.Start(ctx, s.BuildVM, spec); err != nil {
		vm.release()
		return fmt.Errorf("start the build's VM: %w", err)
	}
	s.vm = vm
	return nil
}

// takeSlot waits until the build may start another VM. If the host is short of memory, that is once it has no other.
func (b *build) takeSlot(ctx context.Context) (free func(), err error) {
	slots := int64(1)
	if b.liveVMs.Load() > 0 && b.Admit(b.Size) != nil {
		slots = maxVMs
	}
	if err := b.vmSlots.Acquire(ctx, slots); err != nil {
		return nil, err
	}
	b.liveVMs.Add(1)
	return func() { b.liveVMs.Add(-1); b.vmSlots.Release(slots) }, nil
}

// lockCacheMounts returns the build's own path to an image of cache mounts. A build VM writes to a reflink of it, and
// renames that over this path when it closes.
func (b *build) lockCacheMounts(ctx context.Context, k key) (path string, unlock func(), err error) {
	if unlock, err = b.making.Lock(ctx, k); err != nil {
		return "", nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.mounts[k] == "" {
		kept, hit := b.cache.get(k)
		if !hit {
			kept.path = b.cache.scratchPath()
			if err := disk.Blank(ctx, kept.path, mountsMiB); err != nil {
				unlock()
				return "", nil, err
			}
		}
		b.mounts[k] = kept.path
	}
	return b.mounts[k], unlock, nil
}

func (s *stageRun) closeOwnVM() {
	s.closeVM(s.vm)
	s.vm = nil
}

// closeVM closes a VM, which may be nil, in the background.
func (b *build) closeVM(vm *liveBuildVM) {
	if vm != nil {
		b.closing.Go(func() error {
			defer vm.release()
			return vm.Close()
		})
	}
}

// diskOf returns a stage's index among the build VM's sources.
func (f *liveBuildVM) diskOf(stage dockerfile.StageIndex) int { return slices.Index(f.sources, stage) }
