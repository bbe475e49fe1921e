package hostprobe

import (
	"os"

	"golang.org/x/sys/unix"
)

// HoldsPool reports whether a folder can be the engine's storage pool as it is: it has cheap reflinks, and allows the
// programs and device nodes of a jail. ZFS has reflinks too, but syncs its whole pool for one.
func HoldsPool(dir string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 ||
		stat.Type != unix.BTRFS_SUPER_MAGIC && stat.Type != unix.XFS_SUPER_MAGIC {
		return false
	}
	var files [2]*os.File
	for i := range files {
		var err error
		if files[i], err = unnamedFile(dir); err != nil {
			return false
		}
		defer files[i].Close()
	}
	_, err := files[0].Write(make([]byte, 4096))
	return err == nil && unix.IoctlFileClone(int(files[1].Fd()), int(files[0].Fd())) == nil
}

// LacksSparseFiles reports whether a folder's filesystem writes out the holes of a file, as eCryptfs does. It is false
// for a folder that this process cannot write to.
func LacksSparseFiles(dir string) bool {
	const size = 16 << 20
	file, err := unnamedFile(dir)
	if err != nil {
		return false
	}
	defer file.Close()
	var stat unix.Stat_t
	// eCryptfs counts the blocks only once they are written out.
	return file.Truncate(size) == nil && file.Sync() == nil && unix.Fstat(int(file.Fd()), &stat) == nil && stat.Blocks*512 >= size/2
}

// unnamedFile does without O_TMPFILE, which the filesystems in question may lack.
func unnamedFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".staged-probe-")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}
