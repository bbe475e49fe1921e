package buildvm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/lib/durable"
)

// Checkpoint makes path, which must not exist, a reflink of the stage as it is now. The image is clean, and has holes
// in place of what was deleted. It is not synced.
func (v *BuildVM) Checkpoint(ctx context.Context, path string) error {
	return v.explain(ctx, v.snapshotDrive(ctx, guestapi.StageDrive, path))
}

// saveCache saves the cache mounts' image. If the VM has died, it leaves the earlier image in place.
func (v *BuildVM) saveCache() error {
	if !v.cacheUsed || !v.machine.Running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	staged := v.spec.Cache + "." + rand.Text()
	defer os.Remove(staged)
	if err := v.snapshotDrive(ctx, v.spec.cacheDrive(), staged); err != nil {
		return fmt.Errorf("keep the cache mounts: %w", err)
	}
	return durable.Rename(staged, v.spec.Cache)
}

// snapshotDrive freezes a drive and reflinks it to path. It punches out the free blocks itself, since Firecracker has
// no discard. It does so in the VM's own image, so that the next snapshot only has to handle newer deletions.
func (v *BuildVM) snapshotDrive(ctx context.Context, drive guestapi.Drive, path string) error {
	image, err := os.OpenFile(v.machine.Drive(int(drive)), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer image.Close()
	info, err := image.Stat()
	if err != nil {
		return err
	}
	if err := v.guest.FreezeDrive(ctx, drive, info.Size(), func(free guestapi.Extent) error { return punch(image, free) }); err != nil {
		return err
	}
	return disk.Clone(image.Name(), path)
}

func punch(image *os.File, free guestapi.Extent) error {
	end := free.Start + free.Length
	data, err := image.Seek(free.Start, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) || err == nil && data >= end {
		return nil // a hole already
	} else if err != nil {
		return err
	}
	return os.NewSyscallError("fallocate",
		unix.Fallocate(int(image.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, data, end-data))
}
