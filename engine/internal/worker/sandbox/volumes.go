package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// drive is a volume to attach to a VM. Named volumes come first, then the sandbox's private copies.
type drive struct {
	capture.Drive
	// copied means that Image is in a capture: the machine gets a reflink, which takes the volume's place on success.
	copied bool
}

func (d drive) place(path string) error {
	if d.copied {
		return disk.Clone(d.Image, path)
	}
	return os.Link(d.Image, path)
}

func machineDrives(drives []drive) (placed []machine.Drive) {
	for _, d := range drives {
		placed = append(placed, machine.Drive{Place: d.place})
	}
	return placed
}

func mountPoints(drives []drive) (paths []string) {
	for _, d := range drives {
		paths = append(paths, d.Path)
	}
	return paths
}

func privateVolumeName(index int) string { return privateVolumeFile + strconv.Itoa(index) }

func (s *Sandbox) privateImage(index int) string { return s.path(privateVolumeName(index)) }

// drives describes the drives of the sandbox's VM other than its root disk, in order.
func (l *fileControl) drives(spec workerapi.SandboxSpec) (drives []capture.Drive) {
	for _, named := range spec.Volumes {
		drives = append(drives, capture.Drive{Volume: named.ID, Path: named.Path})
	}
	for _, path := range l.privateMounts {
		drives = append(drives, capture.Drive{Path: path})
	}
	return drives
}

func (d *Deps) namedDrives(ctx context.Context, volumes []workerapi.VolumeSpec) (drives []drive, err error) {
	for _, named := range volumes {
		image, err := d.Volumes.Ensure(ctx, named)
		if err != nil {
			return nil, err
		}
		drives = append(drives, drive{Drive: capture.Drive{Volume: named.ID, Path: named.Path, Image: image}})
	}
	return drives, nil
}

// ownDrives returns a sandbox's volumes as they are on this worker.
func (l *fileControl) ownDrives(ctx context.Context, spec workerapi.SandboxSpec) ([]drive, error) {
	drives, err := l.deps.namedDrives(ctx, spec.Volumes)
	for i, path := range l.privateMounts {
		drives = append(drives, drive{Drive: capture.Drive{Path: path, Image: l.privateImage(i)}})
	}
	return drives, err
}

// capturedDrives returns the volumes that were suspended with a sandbox.
func capturedDrives(saved *capture.Capture) (drives []drive) {
	for _, d := range saved.Drives {
		drives = append(drives, drive{Drive: d, copied: true})
	}
	return drives
}

// clonedDrives returns the named volumes as they are, and a private copy of each of a snapshot's that they do not cover.
func (d *Deps) clonedDrives(ctx context.Context, saved *capture.Capture, volumes []workerapi.VolumeSpec) ([]drive, error) {
	drives, err := d.namedDrives(ctx, volumes)
	for _, one := range saved.Drives {
		if !slices.ContainsFunc(volumes, func(named workerapi.VolumeSpec) bool { return named.Path == one.Path }) {
			drives = append(drives, drive{Drive: capture.Drive{Path: one.Path, Image: one.Image}, copied: true})
		}
	}
	return drives, err
}

// installDrives makes a machine's drives the sandbox's volumes.
func (l *fileControl) installDrives(vm PendingVM) (err error) {
	var private []string
	for i, d := range vm.drives {
		switch {
		case d.Volume == "":
			err, private = replaceWithLink(vm.Drive(i), l.privateImage(len(private))), append(private, d.Path)
		case d.copied:
			err = l.deps.Volumes.Replace(d.Volume, vm.Drive(i))
		}
		if err != nil {
			return err
		}
	}
	if slices.Equal(private, l.privateMounts) {
		return nil
	}
	// These are not in the sandbox's record, which a power cut may lose: the control plane does not know these volumes.
	if err := durable.WriteRecord(l.path(privateMountsFile), privateMountsFormat, private); err != nil {
		return err
	}
	l.privateMounts = private
	return nil
}

func (l *fileControl) loadPrivateMounts() error {
	var err error
	l.privateMounts, err = durable.ReadRecord[[]string](l.path(privateMountsFile), privateMountsFormat)
	if isNewerFormat(err) {
		return err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.warn("a sandbox's private volumes will not be mounted", err)
	}
	return nil
}

// attached returns the volumes without Fresh and Shared, so that a later boot never makes or fetches them again.
func attached(volumes []workerapi.VolumeSpec) (plain []workerapi.VolumeSpec) {
	for _, named := range volumes {
		plain = append(plain, workerapi.VolumeSpec{ID: named.ID, Path: named.Path, SizeMiB: named.SizeMiB})
	}
	return plain
}
