package direct

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/home"
)

// anchored reports whether the engine's folder is mounted in the anchor, the root-only folder that the systemd unit
// runs the engine from. It needs root.
func anchored(files home.Home) bool {
	_, err := os.Lstat(files.Anchor().ServiceKeyFile())
	return err == nil
}

// runsFrom returns the folder that root runs the engine from: the anchor if it is mounted, or else the home.
func runsFrom(files home.Home) home.Home {
	if anchored(files) {
		return files.Anchor()
	}
	return files
}

func descriptorPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// openEngineDir opens the folder in which root left the key, and refuses any that was put in its place.
func openEngineDir(files home.Home, key string) (*os.File, error) {
	dir, err := os.OpenFile(files.EngineDir(), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if info, err := dir.Stat(); err != nil || !writableOnlyByRoot(info) || !holdsKey(dir, filepath.Base(files.ServiceKeyFile()), key) {
		_ = dir.Close()
		return nil, fmt.Errorf("%s is not the folder that the service was installed for, or users other than root can write to it: "+
			"if you trust its contents, run `space up --service`", files.EngineDir())
	}
	return dir, nil
}

func writableOnlyByRoot(info os.FileInfo) bool {
	return info.Sys().(*syscall.Stat_t).Uid == 0 && info.Mode().Perm()&0o022 == 0
}

func holdsKey(dir *os.File, name, key string) bool {
	file, err := os.OpenFile(filepath.Join(descriptorPath(dir), name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	held, err := io.ReadAll(io.LimitReader(file, int64(len(key))+1))
	return err == nil && key != "" && string(held) == key
}

// mountInAnchor bind-mounts the engine's folder by its descriptor, so that the folder mounted is the folder checked.
func mountInAnchor(files home.Home, key string) error {
	dir, err := openEngineDir(files, key)
	if err != nil {
		return err
	}
	defer dir.Close()
	target := files.Anchor().EngineDir()
	if err := os.MkdirAll(target, 0o700); err != nil {
		return err
	}
	if err := unix.Mount(descriptorPath(dir), target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s at %s: %w", files.EngineDir(), target, err)
	}
	return unix.Mount("", target, "", unix.MS_PRIVATE, "") // keeps the pool's mount out of the home
}

// Unanchor undoes the mount, if there is one, and removes the mount point.
func Unanchor(files home.Home) error {
	target := files.Anchor().EngineDir()
	if anchored(files) {
		if err := unix.Unmount(target, 0); err != nil {
			return fmt.Errorf("unmount %s: %w", target, err)
		}
	}
	if err := os.Remove(target); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// openLogUnattended opens the log beside the verified engine folder, if it is a regular file that root owns, with one link.
// Otherwise the log goes to the anchor.
func openLogUnattended(files home.Home, key string) (*os.File, error) {
	if dir, err := openEngineDir(files, key); err == nil {
		defer dir.Close()
		// filepath.Join would cancel the ".." against the descriptor's path.
		path := descriptorPath(dir) + "/../" + filepath.Base(files.EngineLog())
		if log, err := os.OpenFile(path, logFlags|unix.O_NONBLOCK, 0o644); err == nil {
			if info, err := log.Stat(); err == nil && info.Mode().IsRegular() && writableOnlyByRoot(info) &&
				info.Sys().(*syscall.Stat_t).Nlink == 1 {
				return log, nil
			}
			_ = log.Close()
		}
	}
	return os.OpenFile(files.Anchor().EngineLog(), logFlags, 0o600)
}
