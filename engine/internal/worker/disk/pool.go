// Package disk provides the pool: the filesystem with reflinks in which a worker stores all images, snapshots and VM
// disks. It also creates, copies and measures the disk images in it.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/durable"
)

// Pool is a folder with reflinks: btrfs on a sparse loop file, unless the data folder already has them.
type Pool struct {
	dataDir string
}

// PoolIn names the pool of a data folder, which need not exist.
func PoolIn(dataDir string) Pool { return Pool{dataDir: dataDir} }

// Dir is the pool's top folder.
func (p Pool) Dir() string { return filepath.Join(p.dataDir, "pool") }

func (p Pool) image() string { return filepath.Join(p.dataDir, "pool.img") }

// Mount makes the pool usable, and creates it the first time. It is idempotent.
func (p Pool) Mount(ctx context.Context) error {
	if err := os.MkdirAll(p.Dir(), 0o700); err != nil {
		return err
	}
	if mounted, err := mountinfo.Mounted(p.Dir()); err != nil || mounted {
		return err
	}
	if _, err := os.Stat(p.image()); errors.Is(err, fs.ErrNotExist) {
		if p.usableDirectly() {
			return nil
		}
		if err := p.format(ctx); err != nil {
			return fmt.Errorf("create the pool: %w", err)
		}
	}
	device, err := attachLoop(p.image())
	if err != nil {
		return fmt.Errorf("attach %s to a loop device: %w", p.image(), err)
	}
	defer device.Close()
	if err := unix.Mount(device.Name(), p.Dir(), "btrfs", unix.MS_NOATIME|unix.MS_NOSUID, "discard=async"); err != nil {
		return fmt.Errorf("mount the btrfs pool at %s: %w; run `space doctor`", p.Dir(), err)
	}
	return os.Chmod(p.Dir(), 0o700)
}

// usableDirectly reports whether the plain folder supports reflinks, and allows the programs and device nodes of a
// jail.
func (p Pool) usableDirectly() bool {
	var stat unix.Statfs_t
	if unix.Statfs(p.Dir(), &stat) != nil || stat.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return false
	}
	if entries, _ := os.ReadDir(p.Dir()); len(entries) > 0 {
		return true // it is in use, and a probe that fails on a full disk must not hide it under a new pool
	}
	probe := filepath.Join(p.dataDir, "reflink-probe")
	clear := func() { os.Remove(probe); os.Remove(probe + ".clone") }
	clear()
	defer clear()
	return os.WriteFile(probe, []byte{0}, 0o600) == nil && Clone(probe, probe+".clone") == nil
}

// format makes the file twice as large as the disk under it, so that the disk is the real limit even if chunks are half empty.
func (p Pool) format(ctx context.Context) error {
	const smallest, largest = 16 << 30, 2 << 40
	var stat unix.Statfs_t
	if err := unix.Statfs(p.dataDir, &stat); err != nil {
		return err
	}
	size := min(max(2*int64(stat.Blocks)*stat.Bsize, smallest), largest) &^ (1<<20 - 1)
	staged := p.image() + ".staged"
	defer os.Remove(staged)
	if err := errors.Join(os.WriteFile(staged, nil, 0o600), os.Truncate(staged, size)); err != nil {
		return err
	}
	mkfs := exec.CommandContext(ctx, "mkfs.btrfs", "--quiet", "--nodiscard", "--metadata", "single", "--label", "space", staged)
	if output, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s; run `space doctor`", mkfs, err, output)
	}
	return durable.Rename(staged, p.image())
}

// Unmount releases the mount, and with it the loop device. An unmounted pool is no error.
func (p Pool) Unmount() error {
	const timeout = 10 * time.Second
	// The kernel closes a killed VMM's files a moment after it is gone.
	for deadline := time.Now().Add(timeout); ; time.Sleep(20 * time.Millisecond) {
		switch err := unix.Unmount(p.Dir(), 0); {
		case err == nil || err == unix.EINVAL || err == unix.ENOENT:
			return nil
		case err != unix.EBUSY || time.Now().After(deadline):
			return fmt.Errorf("unmount %s: %w; end the programs that use it, and try again", p.Dir(), err)
		}
	}
}
