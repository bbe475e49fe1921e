package bootsnapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

// Has reports whether a boot snapshot has been made.
func (s *Store) Has(key Key) bool {
	if s.Provisioned() != nil {
		return false
	}
	_, err := os.Stat(s.bootSnapshotDir(key))
	return err == nil
}

// Clone restores a machine from a template's boot snapshot, which it first makes if necessary. Activate it next. See also
// Inherit.
func (s *Store) Clone(ctx context.Context, template workerapi.Release, size engine.Resources, background bool) (*machine.Machine, error) {
	key := Key{Template: template.Digest, Resources: size}
	return s.restore(ctx, key, template.Manifest.Config.Start != nil, background, func(ctx context.Context, staged string) error {
		return s.capture(ctx, template, "", key, staged, silentObserver, background)
	})
}

// CloneBlank restores a machine that has no disk, from a boot snapshot that it first makes if necessary.
func (s *Store) CloneBlank(ctx context.Context, size engine.Resources, background bool) (*machine.Machine, error) {
	key := BlankKey(size)
	m, err := s.restore(ctx, key, false, background, func(ctx context.Context, staged string) error {
		return s.captureBlank(ctx, key, staged, background)
	})
	if err != nil {
		return nil, err
	}
	return m, m.DestroyOnError(m.AwaitAgent(ctx))
}

func (s *Store) restore(ctx context.Context, key Key, started, background bool, capture filler) (*machine.Machine, error) {
	if err := s.Provisioned(); err != nil {
		return nil, err
	}
	dir := s.bootSnapshotDir(key)
	defer s.use(dir)()
	if err := s.jobs.ensure(ctx, dir, capture); err != nil {
		return nil, err
	}
	return s.host.Start(ctx, machine.Spec{
		Resources: key.Resources, From: new(snapshotIn(dir)), Background: background,
		PlaceDisk: func(path string) error {
			return errors.Join(disk.Clone(filepath.Join(dir, diskFile), path), copyHostState(dir, hostStateBeside(path), started))
		},
	})
}

func snapshotIn(dir string) vmm.Snapshot {
	return vmm.Snapshot{Memory: filepath.Join(dir, memoryFile), State: filepath.Join(dir, stateFile)}
}

// UnclaimedIdentity returns the identity of a template's VM that no sandbox has claimed.
func UnclaimedIdentity(template workerapi.Release) machine.Identity {
	return machine.Identity{Hostname: "space", User: template.Manifest.Config.User, Workdir: template.Manifest.Config.Workdir}
}

// ProvisionedImage is Image, but prefers a copy that a boot snapshot of any size has already provisioned.
func (s *Store) ProvisionedImage(ctx context.Context, template workerapi.Release) (string, error) {
	for _, one := range s.BootSnapshots() {
		if one.Release == template.Digest {
			s.use(one.Dir)()
			return filepath.Join(one.Dir, imageFile), nil
		}
	}
	return s.Image(ctx, template)
}

// PlaceImage returns a machine.Spec's PlaceDisk for a fresh disk of a template. The guest grows its filesystem to fill it.
func PlaceImage(image string, template workerapi.Release, size engine.Resources) func(path string) error {
	return func(path string) error {
		return errors.Join(disk.Clone(image, path), os.Truncate(path, max(int64(size.DiskMiB)<<20, template.Manifest.Rootfs.ImageSize)))
	}
}
