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
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

// create starts a new sandbox. The usual one is a clone of its template's boot snapshot, from the warm pool.
func (l *Locked) create(ctx context.Context, spec workerapi.SandboxSpec) (err error) {
	switch snapshot := spec.Template.Manifest.Snapshot; {
	case snapshot != "":
		return engine.Errorf(engine.CodeFailedPrecondition,
			"the template is made from snapshot %s, which must be restored and not started", snapshot)
	case spec.From.Deleted != "":
		return l.createRecovered(ctx, spec)
	}
	if err := l.deps.Capacity.Fits(spec.Resources); err != nil { // a warm VM already has its memory, but still needs disk space
		return err
	}
	drives, err := l.deps.unattachedDrives(ctx, spec.Volumes)
	if err != nil {
		return err
	}
	hasStart := spec.Template.Manifest.Config.Start != nil
	if hasStart && len(drives) > 0 || len(drives) > vmm.SpareDrives { // a start command must find its volumes mounted
		return l.createFromImage(ctx, spec, drives)
	}
	m, used := l.deps.Pools.Claim(spec.Template, spec.Resources)
	defer func() {
		if err == nil {
			used()
		}
	}()
	// The pool makes the boot snapshot after this create. Only one create at a time does without it, since clones share memory.
	key := bootsnapshot.Key{Template: spec.Template.Digest, Resources: spec.Resources}
	if m == nil && !hasStart && l.deps.Pools.Enabled() && !l.deps.BootSnapshots.Has(key) {
		if _, taken := l.deps.firstCreates.LoadOrStore(key, true); !taken {
			defer l.deps.firstCreates.Delete(key)
			return l.createFromImage(ctx, spec, drives)
		}
	}
	if m, err = l.deps.cloneVM(ctx, spec, m, drives); err != nil {
		return err
	}
	crashpoint.At("clone activated")
	if len(drives) > 0 {
		return l.switchToBooted(ctx, spec, PendingVM{m, drives}, "")
	}
	return l.switchToClone(spec, m)
}

// switchToClone gives a new sandbox an activated clone of a boot snapshot.
func (l *Locked) switchToClone(spec workerapi.SandboxSpec, m *machine.Machine) error {
	// The disk is linked last, so a folder without a disk is an unfinished create.
	var record Record
	record.setRunning(spec, m)
	err := errors.Join(os.Mkdir(l.path(""), 0o700), l.saveRecord(record))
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

// cloneVM returns an activated clone of the template's boot snapshot: the warm one, if there is one that works.
func (d *Deps) cloneVM(ctx context.Context, spec workerapi.SandboxSpec, warm *machine.Machine, drives []drive) (*machine.Machine, error) {
	activate := func(m *machine.Machine) error {
		if err := errors.Join(m.GrowDisk(ctx, spec.Resources.DiskMiB), m.Attach(ctx, nil, machineDrives(drives))); err != nil {
			return err
		}
		identity := identityOf(spec)
		identity.StartSystemd = len(drives) == 0 // services must find their volumes mounted
		return m.Activate(ctx, identity)
	}
	if warm != nil {
		err := errors.Join(warm.Foreground(), activate(warm))
		if err == nil {
			return warm, nil
		}
		d.inBackground("destroy a VM", warm.Destroy)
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
	m, err := d.BootSnapshots.Clone(ctx, spec.Template, spec.Resources, false)
	if err != nil {
		return nil, err
	}
	return m, m.DestroyOnError(activate(m))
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

// unattachedDrives returns the volumes of a new sandbox.
func (d *Deps) unattachedDrives(ctx context.Context, volumes []workerapi.VolumeSpec) ([]drive, error) {
	// The control plane may have given up on an earlier create that still has the volume on this worker.
	for _, named := range volumes {
		if err := d.CheckUnattached(named.ID); err != nil {
			return nil, err
		}
	}
	return d.namedDrives(ctx, volumes)
}

// createFromImage gives a blank VM a copy of the template's image.
func (l *Locked) createFromImage(ctx context.Context, spec workerapi.SandboxSpec, drives []drive) error {
	image, err := l.deps.BootSnapshots.ProvisionedImage(ctx, spec.Template)
	if err != nil {
		return err
	}
	vm, err := l.deps.bootVM(ctx, spec, l.deps.Capacity.Reserve, bootsnapshot.PlaceImage(image, spec.Template, spec.Resources), drives)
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
