package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// create starts a new sandbox. The usual one is a clone of its template's boot snapshot, and does not boot.
func (l *Locked) create(ctx context.Context, spec workerapi.SandboxSpec) error {
	switch snapshot := spec.Template.Manifest.Snapshot; {
	case snapshot != "":
		return engine.Errorf(engine.CodeFailedPrecondition,
			"the template is made from snapshot %s, which must be restored and not started", snapshot)
	case spec.From.Deleted != "":
		return l.createRecovered(ctx, spec)
	case len(spec.Volumes) > 0:
		return l.createWithVolumes(ctx, spec)
	}
	m, err := l.deps.cloneVM(ctx, spec)
	if err != nil {
		return err
	}
	crashpoint.At("clone activated")
	// The disk is linked last, so a folder without a disk is an unfinished create.
	var record Record
	record.setRunning(spec, m)
	err = errors.Join(os.Mkdir(l.path(""), 0o700), l.saveRecord(record))
	if err == nil && spec.Template.Manifest.Config.Start != nil {
		err = bootsnapshot.Inherit(m, l.processes, l.path(namesFile))
	}
	if err == nil {
		crashpoint.At("clone recorded")
		err = os.Link(m.Disk(), l.path(diskFile))
	}
	if err != nil {
		return errors.Join(err, m.Destroy())
	}
	crashpoint.At("clone's disk linked")
	l.setBaseMemory(bootsnapshot.BaseMemory(m))
	l.setRecord(record)
	l.attachVM(m)
	l.processes.Connect(m.Guest())
	l.activity.touch()
	l.syncSoon()
	return nil
}

// cloneVM returns an activated VM with a fresh disk, from the warm pool if that has one.
func (d *Deps) cloneVM(ctx context.Context, spec workerapi.SandboxSpec) (*machine.Machine, error) {
	if err := d.Capacity.Fits(spec.Resources); err != nil { // a warm VM already has its memory, but still needs disk space
		return nil, err
	}
	if m := d.Pools.Claim(bootsnapshot.Key{Template: spec.Template.Digest, Resources: spec.Resources}); m != nil {
		err := errors.Join(m.Foreground(), m.Activate(ctx, identityOf(spec)))
		if err == nil {
			return m, nil
		}
		d.inBackground("destroy a VM", m.Destroy)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		d.Log.Warn("a warm VM did not activate", "error", err)
	}
	done, err := d.Capacity.Reserve(ctx, spec.Resources)
	if err != nil {
		return nil, err
	}
	defer done()
	return d.BootSnapshots.Clone(ctx, spec.Template, spec.Resources, identityOf(spec), false)
}

func identityOf(spec workerapi.SandboxSpec) machine.Identity {
	identity := bootsnapshot.UnclaimedIdentity(spec.Template)
	identity.Env = ownEnv(spec)
	identity.MachineID = strings.ReplaceAll(strings.TrimPrefix(string(spec.ID), engine.SandboxIDPrefix), "-", "")
	identity.Hostname = strings.TrimRight(strings.NewReplacer("_", "-", ".", "-").Replace(spec.Name), "-")
	if identity.Hostname == "" {
		identity.Hostname = "sbx-" + identity.MachineID[len(identity.MachineID)-8:]
	}
	return identity
}

// createWithVolumes boots a new sandbox, because no VMM can add a drive to a restored VM.
func (l *Locked) createWithVolumes(ctx context.Context, spec workerapi.SandboxSpec) error {
	// The control plane may have given up on an earlier create that still has the volume on this worker.
	for _, named := range spec.Volumes {
		if err := l.deps.CheckUnattached(named.ID); err != nil {
			return err
		}
	}
	image, err := l.deps.BootSnapshots.Image(ctx, spec.Template)
	if err != nil {
		return err
	}
	drives, err := l.deps.namedDrives(ctx, spec.Volumes)
	if err != nil {
		return err
	}
	vm, err := l.deps.bootVM(ctx, spec, l.deps.Capacity.Reserve, func(path string) error {
		// The guest grows its filesystem to fill the file.
		size := max(int64(spec.Resources.DiskMiB)<<20, spec.Template.Manifest.Rootfs.ImageSize)
		return errors.Join(disk.Clone(image, path), os.Truncate(path, size))
	}, drives)
	if err != nil {
		return err
	}
	return l.switchToBooted(ctx, spec, vm, "")
}

// createRecovered boots a new sandbox on copies of a deleted one's disks.
func (l *Locked) createRecovered(ctx context.Context, spec workerapi.SandboxSpec) error {
	if _, err := engine.ParseSandboxID(string(spec.From.Deleted)); err != nil { // the id becomes a folder's name
		return err
	}
	copies := l.path(suspendedDir + StagedExt)
	defer os.RemoveAll(copies)
	disks, err := l.deps.copyDeleted(ctx, spec.From, copies)
	if errors.Is(err, fs.ErrNotExist) {
		return engine.Errorf(engine.CodeNotFound,
			"the disk of deleted sandbox %s has been erased, by `space prune` or to free disk space", spec.From.Deleted)
	} else if err != nil {
		return err
	}
	if err := l.bootOnCopy(ctx, spec, disks.root, disks.private, ""); err != nil {
		return err
	}
	return l.sync() // the deleted sandbox's disks are erased once this returns
}
