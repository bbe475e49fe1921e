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
func (f *BuildVM) Checkpoint(ctx context.Context, path string) error {
	return f.explain(ctx, f.capture(ctx, guestapi.StageDrive, path))
}

// keepCache leaves the cache as it was if the VM has died.
func (f *BuildVM) keepCache() error {
	if !f.cacheUsed || !f.machine.Running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	staged := f.spec.Cache + "." + rand.Text()
	defer os.Remove(staged)
	if err := f.capture(ctx, f.spec.cacheDrive(), staged); err != nil {
		return fmt.Errorf("keep the cache mounts: %w", err)
	}
	return durable.Rename(staged, f.spec.Cache)
}

// capture punches the holes itself, since Firecracker has no discard. It punches them in the VM's own image, so that
// the next capture has only newer deletions to deal with.
func (f *BuildVM) capture(ctx context.Context, drive guestapi.Drive, path string) (err error) {
	image, err := os.OpenFile(f.machine.Drive(int(drive)), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer image.Close()
	info, err := image.Stat()
	if err != nil {
		return err
	}
	defer func() {
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
		defer cancel()
		err = errors.Join(err, f.guest.ThawDrive(tidy, drive))
	}()
	if err := f.guest.FreezeDrive(ctx, drive, info.Size(), func(free guestapi.Extent) error { return punch(image, free) }); err != nil {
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
	return os.NewSyscallError("fallocate", unix.Fallocate(int(image.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, data, end-data))
}
