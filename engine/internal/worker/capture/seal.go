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
	// Format 1 has MemoryCRC in place of Memory.
	Memory       *delta.Sum `json:"memory_sum,omitempty"`
	MemoryCRC    delta.CRC  `json:"memory,omitzero"`
	State        delta.CRC  `json:"state"`
	HostState    fileList   `json:"heritage,omitempty"`
	ChangedBytes int64      `json:"changed_bytes"`
}

// Seal records the checksums of the data that differs from the bases, syncs the folder, and returns the size of that
// data. It reads only the memory that changed since the previous capture. A sealed capture, or a copy of one, is only
// synced.
func Seal(ctx context.Context, dir string) (changedBytes int64, err error) {
	c, err := Open(dir)
	if err != nil {
		return 0, err
	}
	if c.record.Seal == nil {
		if c.record.Seal, err = c.measure(ctx); err != nil {
			return 0, err
		}
		c.record.Previous = nil
		err = errors.Join(c.writeRecord(), os.RemoveAll(c.path(baseDiskFile)), os.RemoveAll(c.path(previousMemoryFile)))
		if err != nil {
			return 0, err
		}
	}
	return c.record.Seal.ChangedBytes, durable.SyncTree(dir)
}

// Added estimates how much of a capture's memory and disk is not shared with an earlier capture.
func Added(ctx context.Context, dir, earlier string) (added int64, err error) {
	for _, name := range []string{memoryFile, diskFile} {
		own, err := delta.Pair{File: filepath.Join(dir, name), Base: filepath.Join(earlier, name)}.Estimate(ctx)
		if added += own; err != nil {
			return 0, err
		}
	}
	return added, nil
}

func (c *Capture) measure(ctx context.Context) (_ *seal, err error) {
	s := seal{Memory: new(delta.Sum)}
	if *s.Memory, err = c.sumMemory(ctx); err != nil {
		return nil, err
	}
	if s.State, err = c.state().CRC(ctx); err != nil {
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

func (c *Capture) sumMemory(ctx context.Context) (delta.Sum, error) {
	if known, memory := c.record.Previous, c.path(previousMemoryFile); known.describes(memory, c.BaseMemory) {
		// Damage to blocks that only the previous capture has must not cost this one.
		if sum, err := c.memory().UpdateSum(ctx, memory, known.Sum); !errors.Is(err, syscall.EIO) {
			return sum, err
		}
	}
	return c.memory().Sum(ctx)
}

func (c *Capture) memoryMatches(ctx context.Context, sealed *seal) (bool, error) {
	if sealed.Memory == nil {
		crc, err := c.memory().CRC(ctx)
		return crc == sealed.MemoryCRC, err
	}
	sum, err := c.memory().Sum(ctx)
	return sum == *sealed.Memory, err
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
	if matches, err := c.memoryMatches(ctx, sealed); err != nil {
		return err
	} else if !matches {
		return fmt.Errorf("%w: its memory does not match its checksum", ErrCorrupt)
	}
	if state, err := c.state().CRC(ctx); err != nil {
		return err
	} else if state != sealed.State {
		return fmt.Errorf("%w: its devices' state does not match its checksum", ErrCorrupt)
	}
	_ = os.WriteFile(c.path(verifiedFile), stamp, 0o600) // without it, the next call reads again
	return nil
}
