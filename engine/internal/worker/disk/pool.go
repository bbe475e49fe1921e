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
	"example.com/space/engine/lib/hostprobe"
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
	if err := p.makeDir(); err != nil {
		return err
	}
	if mounted, err := mountinfo.Mounted(p.Dir()); err != nil || mounted {
		return err
	}
	if _, err := os.Stat(p.image()); errors.Is(err, fs.ErrNotExist) {
		// A folder that is in use stays so: a probe that fails on a full disk must not hide it under a new pool.
		if entries, _ := os.ReadDir(p.Dir()); len(entries) > 0 || hostprobe.HoldsPool(p.dataDir) {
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
	// What a guest discards can be trimmed only after the next commit.
	if err := unix.Mount(device.Name(), p.Dir(), "btrfs", unix.MS_NOATIME|unix.MS_NOSUID, "discard=async,commit=10"); err != nil {
		return fmt.Errorf("mount the btrfs pool at %s: %w; run `space doctor`", p.Dir(), err)
	}
	return os.Chmod(p.Dir(), 0o700)
}

// makeDir makes the pool's folder. On btrfs that is a subvolume, which snapshots of the user's home leave out. It is not
// compressed, since the extents of compressed files do not tell what has changed.
func (p Pool) makeDir() error {
	const iocCreateSubvolume, noCompression = 0x5000940e, 0x400
	if _, err := os.Lstat(p.Dir()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(p.dataDir, 0o700); err != nil {
		return err
	}
	parent, err := os.Open(p.dataDir)
	if err != nil {
		return err
	}
	defer parent.Close()
	var subvolume struct {
		_    int64
		name [4088]byte
	}
	if copy(subvolume.name[:], filepath.Base(p.Dir())); ioctl(parent, iocCreateSubvolume, &subvolume) != nil {
		return os.Mkdir(p.Dir(), 0o700)
	}
	top, err := os.Open(p.Dir())
	if err != nil {
		return err
	}
	defer top.Close()
	return errors.Join(top.Chmod(0o700), unix.IoctlSetPointerInt(int(top.Fd()), unix.FS_IOC_SETFLAGS, noCompression))
}

// format makes the file twice as large as the disk under it, so that the disk is the real limit even if chunks are half empty.
func (p Pool) format(ctx context.Context) error {
	const smallest, largest = 16 << 30, 2 << 40
	var stat unix.Statfs_t
	if err := unix.Statfs(p.dataDir, &stat); err != nil {
		return err
	}
	if hostprobe.LacksSparseFiles(p.dataDir) {
		return fmt.Errorf("the filesystem of %s has no sparse files, so the pool would fill it: set SPACE_HOME to a folder on another",
			p.dataDir)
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
