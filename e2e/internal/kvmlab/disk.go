package kvmlab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"example.com/space/e2e/internal/hosttool"
)

const (
	blockSize = 4096
	// shareSpare is the free space on a share. Its file is sparse, so this costs nothing until used.
	shareSpare = 4 << 30
)

// unnamedFile has no name on disk, so it cannot be left behind.
func unnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "kvmlab-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// procPath lets a child process open a file that has no name.
func procPath(file *os.File) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
}

// copyRoot writes the image's root filesystem to disk, grown to the given size.
func (i Image) copyRoot(ctx context.Context, disk string, sizeMiB int) error {
	if err := hosttool.Run(exec.CommandContext(ctx, "cp", "--reflink=auto", "--sparse=always", i.path(rootFile), disk)); err != nil {
		return err
	}
	resize := exec.CommandContext(ctx, "resize2fs", disk, strconv.Itoa(sizeMiB)+"M")
	resize.Env = append(os.Environ(), "RESIZE2FS_FORCE_LAZY_ITABLE_INIT=1")
	return hosttool.Run(resize)
}

// copyShare writes a filesystem with the contents of dir to disk.
func (i Image) copyShare(ctx context.Context, disk, dir string) (err error) {
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	if !sameFile(dir, i.cache) {
		return formatDisk(ctx, disk, dir, shareSpare)
	}
	// The lab has no use for its own images or the cache's build area. mke2fs cannot leave a folder out, so it gets
	// links to the rest.
	links, err := os.MkdirTemp(filepath.Dir(i.dir), "share-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(links)) }()
	if err := os.Chmod(links, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == labsFolder || entry.Name() == "private" {
			continue
		}
		if err := hosttool.Run(exec.CommandContext(ctx, "cp", "--archive", "--link", filepath.Join(dir, entry.Name()), links)); err != nil {
			return err
		}
	}
	return formatDisk(ctx, disk, links, shareSpare)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// formatDisk writes an ext4 filesystem that holds dir and at least spare more bytes.
func formatDisk(ctx context.Context, disk, dir string, spare int64) error {
	var blocks, files int64
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		files++
		blocks += info.Size()/blockSize + 1
		return nil
	})
	if err != nil {
		return err
	}
	const metadata = 128 << 20
	blocks += blocks/8 + (spare+metadata)/blockSize
	return hosttool.Run(exec.CommandContext(ctx, "mke2fs", "-q", "-F", "-t", "ext4", "-m", "0",
		"-b", strconv.Itoa(blockSize), "-N", strconv.FormatInt(max(2*files, blocks/4), 10),
		"-E", "lazy_itable_init,lazy_journal_init", "-d", dir, disk, strconv.FormatInt(blocks, 10)))
}
