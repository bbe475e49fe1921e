package machine

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/space/engine/internal/worker/vmm"
)

// Drive is a disk of a machine other than its root disk.
type Drive struct {
	// Place makes the image at that path, as Spec.PlaceDisk does. The file is then given to the machine's user.
	Place func(path string) error
	// ReadOnly has no effect in Attach.
	ReadOnly bool
}

// place makes one of the machine's images. Without a function, the image is empty.
func (m *Machine) place(name string, place func(path string) error) error {
	if place == nil {
		place = func(path string) error { return os.WriteFile(path, nil, 0o600) }
	}
	if err := place(m.path(name)); err != nil {
		return err
	}
	return os.Chown(m.path(name), m.record.UID, m.record.UID)
}

func (m *Machine) placeDisks(spec Spec) ([]vmm.Drive, error) {
	if m.record.Drives > vmm.MaxDrives {
		return nil, fmt.Errorf("a VM takes %d further drives at most, not %d", vmm.MaxDrives, m.record.Drives)
	}
	wanted, drives := make([]Drive, m.record.Drives), make([]vmm.Drive, m.record.Drives)
	copy(wanted, spec.Drives)
	err := m.place(vmm.DiskName, spec.PlaceDisk)
	for i, drive := range wanted {
		drives[i] = vmm.Drive{Path: m.Drive(i), ReadOnly: drive.ReadOnly}
		err = errors.Join(err, m.place(vmm.DriveName(i), drive.Place))
	}
	return drives, err
}

// Attach gives a running machine at most vmm.SpareDrives drives, if it has none yet, and a disk if it is blank.
// Call Activate next. placeDisk is nil for a machine that has its disk.
func (m *Machine) Attach(ctx context.Context, placeDisk func(path string) error, drives []Drive) error {
	swap := func(name string, place func(string) error) error {
		if err := errors.Join(os.Remove(m.path(name)), m.place(name, place)); err != nil {
			return err
		}
		return m.SwapDrive(ctx, name, m.path(name))
	}
	if placeDisk != nil {
		if err := swap(vmm.DiskName, placeDisk); err != nil {
			return err
		}
	}
	for i, drive := range drives {
		if err := swap(vmm.DriveName(i), drive.Place); err != nil {
			return err
		}
	}
	return nil
}

// GrowDisk grows a running machine's disk, unless it is that large. The guest grows its filesystem at the next Activate.
func (m *Machine) GrowDisk(ctx context.Context, sizeMiB int) error {
	if info, err := os.Stat(m.Disk()); err != nil || info.Size() >= int64(sizeMiB)<<20 {
		return err
	}
	if err := os.Truncate(m.Disk(), int64(sizeMiB)<<20); err != nil {
		return err
	}
	return m.SwapDrive(ctx, vmm.DiskName, m.Disk())
}
