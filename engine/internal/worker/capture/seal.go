package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/lib/durable"
)

// seal has the checksums that Verify compares a capture with. The disks have none: that would mean reading everything
// that the sandbox ever wrote, and a damaged disk could not be replaced anyway.
type seal struct {
	Memory       delta.Sum `json:"memory"`
	State        delta.Sum `json:"state"`
	HostState    fileList  `json:"heritage,omitempty"`
	ChangedBytes int64     `json:"changed_bytes"`
}

// Seal records the checksums of the data that differs from the bases, syncs the folder, and returns the size of that
// data. Its cost is proportional to that size, and not to the VM's. A sealed capture, or a copy of one, is only synced.
func Seal(ctx context.Context, dir string) (changedBytes int64, err error) {
	c, err := Open(dir)
	if err != nil {
		return 0, err
	}
	if c.record.Seal == nil {
		if c.record.Seal, err = c.measure(ctx); err != nil {
			return 0, err
		}
		if err := errors.Join(c.writeRecord(), os.RemoveAll(c.path(baseDiskFile))); err != nil {
			return 0, err
		}
	}
	return c.record.Seal.ChangedBytes, durable.SyncTree(dir)
}

func (c *Capture) measure(ctx context.Context) (_ *seal, err error) {
	var s seal
	if s.Memory, s.State, err = c.sums(ctx); err != nil {
		return nil, err
	}
	if s.HostState, err = listFiles(HostState(c.dir)); err != nil {
		return nil, err
	}
	s.ChangedBytes = s.Memory.Bytes + s.State.Bytes
	disks := []delta.Pair{{File: c.Disk()}}
	if _, err := os.Stat(c.path(baseDiskFile)); err == nil {
		disks[0].Base = c.path(baseDiskFile)
	}
	for _, drive := range c.Drives {
		disks = append(disks, delta.Pair{File: drive.Image})
	}
	for _, pair := range disks {
		own, err := pair.Estimate(ctx)
		if err != nil {
			return nil, err
		}
		s.ChangedBytes += own
	}
	return &s, nil
}

func (c *Capture) sums(ctx context.Context) (memory, state delta.Sum, err error) {
	if memory, err = c.memory().Sum(ctx); err == nil {
		state, err = c.state().Sum(ctx)
	}
	return memory, state, err
}

// Verify returns ErrCorrupt if a file is missing or short, or if the memory or the devices' state is not what was sealed.
// It reads them once for each boot of the host, unless they have been written since, and never for an unsealed capture.
func (c *Capture) Verify(ctx context.Context) error {
	err := c.verify(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) { // EIO is how btrfs reports a wrong checksum
		return fmt.Errorf("%w: %v", ErrCorrupt, err) //nolint:errorlint // the capture itself is not missing
	}
	return err
}

// HasDisks reports whether the disk and every drive are there, at their full lengths.
func (c *Capture) HasDisks() bool {
	images := []string{c.Disk()}
	for _, drive := range c.Drives {
		images = append(images, drive.Image)
	}
	return !slices.ContainsFunc(images, func(image string) bool {
		info, err := os.Stat(image)
		return err != nil || info.Size() != c.record.Sizes[filepath.Base(image)]
	})
}

func (c *Capture) verify(ctx context.Context) error {
	stamp, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, a stamp outlasts a reboot
	for _, name := range c.record.files() {
		info, err := os.Stat(c.path(name))
		if err != nil {
			return err
		}
		if want := c.record.Sizes[name]; info.Size() != want {
			return fmt.Errorf("%w: its %s has %d bytes instead of %d", ErrCorrupt, name, info.Size(), want)
		}
		stamp = fmt.Appendln(stamp, name, info.ModTime().UnixNano())
	}
	sealed := c.record.Seal
	if sealed == nil {
		return nil
	}
	if err := sealed.HostState.check(HostState(c.dir)); err != nil {
		return err
	}
	if earlier, err := os.ReadFile(c.path(verifiedFile)); err == nil && bytes.Equal(earlier, stamp) {
		return nil
	}
	switch memory, state, err := c.sums(ctx); {
	case err != nil:
		return err
	case memory != sealed.Memory:
		return fmt.Errorf("%w: its memory does not match its checksum", ErrCorrupt)
	case state != sealed.State:
		return fmt.Errorf("%w: its devices' state does not match its checksum", ErrCorrupt)
	}
	_ = os.WriteFile(c.path(verifiedFile), stamp, 0o600) // without it, the next call reads again
	return nil
}
