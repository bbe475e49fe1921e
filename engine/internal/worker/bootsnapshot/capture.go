package bootsnapshot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// Make makes a boot snapshot unless it exists. If ctx ends, it leaves no VM running on the template. image is the path of
// the release's disk image, which need not be in the blob store yet.
func (s *Store) Make(
	ctx context.Context, template workerapi.Release, size engine.Resources, image string, observer Observer,
) (existed bool, err error) {
	if err := s.Provisioned(); err != nil {
		return false, err
	}
	key, existed := Key{Template: template.Digest, Resources: size}, true
	defer s.use(s.bootSnapshotDir(key))()
	err = s.jobs.ensureWithin(ctx, s.bootSnapshotDir(key), func(ctx context.Context, staged string) error {
		existed = false
		return s.capture(ctx, template, image, key, staged, observer, false)
	})
	return existed, err
}

// captureBlank boots a guest without a disk, and saves it.
func (s *Store) captureBlank(ctx context.Context, key Key, dir string, background bool) (err error) {
	m, err := s.host.Start(ctx, machine.Spec{Resources: key.Resources, Background: background})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Destroy()) }()
	if err := m.AwaitAgent(ctx); err != nil {
		return err
	}
	// The first freeze loads kernel modules, which every clone would otherwise load again. Activate undoes it.
	if err := m.Freeze(ctx, false); err != nil {
		return err
	}
	return save(ctx, m, key, dir)
}

// capture gives a blank guest the template's disk, and saves its memory and disk in one pause.
func (s *Store) capture(
	ctx context.Context, template workerapi.Release, image string, key Key, dir string, observer Observer, background bool,
) (err error) {
	if image == "" {
		if image, err = s.Image(ctx, template); err != nil {
			return err
		}
	}
	m, err := s.CloneBlank(ctx, key.Resources, background)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Destroy()) }()
	if err := m.Attach(ctx, func(path string) error { return disk.Clone(image, path) }, nil); err != nil {
		return err
	}
	identity := UnclaimedIdentity(template)
	identity.BaseEnv = s.BaseEnv(template.Manifest.Config)
	if err := m.Activate(ctx, identity); err != nil {
		return err
	}
	if err := s.Provision(ctx, m); err != nil {
		return fmt.Errorf("make the guest trust the gateway: %w", err)
	}
	if err := keepImageAndGrow(ctx, m, template, key, dir); err != nil {
		return err
	}
	// These commands warm the page cache that all clones share. An image may have none of them.
	for _, command := range [][]string{{"true"}, {"sh", "-c", ":"}, {"bash", "-c", ":"}, {"python3", "-I", "-c", ""}} {
		if err := m.Rehearse(ctx, command...); err != nil {
			return err
		}
	}
	if config := template.Manifest.Config; config.Start != nil {
		if err := s.startUp(ctx, m, config, filepath.Join(dir, hostStateDir), observer); err != nil {
			return err
		}
	}
	if err := m.Quiesce(ctx, UnclaimedIdentity(template)); err != nil {
		return err
	}
	return save(ctx, m, key, dir)
}

// keepImageAndGrow saves the disk for ProvisionedImage while it is still small enough for every size.
func keepImageAndGrow(ctx context.Context, m *machine.Machine, template workerapi.Release, key Key, dir string) error {
	if err := m.Guest().Hold(ctx, guestapi.DisksClean); err != nil {
		return err
	}
	err := errors.Join(disk.Clone(m.Disk(), filepath.Join(dir, imageFile)), m.Guest().Thaw(ctx, time.Now()))
	if err := errors.Join(err, m.GrowDisk(ctx, key.Resources.DiskMiB)); err != nil {
		return err
	}
	return m.Activate(ctx, UnclaimedIdentity(template))
}

func save(ctx context.Context, m *machine.Machine, key Key, dir string) error {
	return errors.Join(
		m.Save(ctx, snapshotIn(dir), vmm.AlreadyPaused),
		disk.Clone(m.Disk(), filepath.Join(dir, diskFile)),
		durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat, key),
	)
}
