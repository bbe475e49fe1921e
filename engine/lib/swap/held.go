package swap

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// held is a file or a link that was found to have the expected version.
type held struct {
	folder  int
	version engine.FileVersion
	status  unix.Stat_t
	file    *os.File // nil for a link
	// leased is false where leases are not to be had: on another user's file, and on some filesystems.
	leased bool
}

func hold(folder int, name string, expected engine.FileVersion) (*held, error) {
	h := &held{folder: folder}
	err := h.open(name)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		err = Deleted
	} else if err == nil && h.version != expected {
		err = Modified
	}
	if err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

// open leaves the version empty for what is neither a file nor a link.
func (h *held) open(name string) error {
	if err := unix.Fstatat(h.folder, name, &h.status, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	switch h.status.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(h.folder, name, target)
		h.version = engine.NewFileVersion(fs.ModeSymlink, sha256.Sum256(target[:max(size, 0)]))
		return err
	case unix.S_IFREG:
		fd, err := unix.Openat(h.folder, name, readFlags, 0)
		if err != nil {
			return err
		}
		h.file = os.NewFile(uintptr(fd), name)
		// The name may have gone to another file since, which must not pass for the first.
		if err := unix.Fstat(fd, &h.status); err != nil || h.status.Mode&unix.S_IFMT != unix.S_IFREG {
			return err
		}
		if h.leased, err = lease(fd); err == nil {
			h.version, err = h.read()
		}
		return err
	default:
		return nil
	}
}

func (h *held) read() (engine.FileVersion, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(h.file, 0, math.MaxInt64))
	return engine.NewFileVersion(fs.FileMode(h.status.Mode).Perm(), [sha256.Size]byte(hash.Sum(nil))), err
}

// lease fails with InUse if a program has the file open or mapped for writing. While it lasts, a program that opens the file
// for writing waits, and this one gets a SIGIO, which Go ignores.
func lease(fd int) (leased bool, err error) {
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); !errors.Is(err, unix.EAGAIN) {
		return err == nil, nil
	}
	var disk unix.Statfs_t
	if err := unix.Fstatfs(fd, &disk); err != nil {
		return false, err
	}
	switch disk.Type {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC: // they answer so unless the server has delegated the file
		return false, nil
	default:
		return false, InUse
	}
}

// untouchedAt reports whether name is the held file, and nobody has written it or is about to.
func (h *held) untouchedAt(name string) bool {
	if h.file != nil && !h.leased {
		if version, err := h.read(); err != nil || version != h.version {
			return false
		}
	}
	if !isSame(h.folder, name, &h.status) {
		return false
	}
	if !h.leased {
		return true
	}
	kind, err := unix.FcntlInt(h.file.Fd(), unix.F_GETLEASE, 0)
	return err == nil && kind == unix.F_RDLCK
}

func (h *held) release() {
	if h.leased {
		_, _ = unix.FcntlInt(h.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	if h.file != nil {
		_ = h.file.Close()
	}
}

// isSame leaves out the time of the last change of status, which a rename sets.
func isSame(folder int, name string, before *unix.Stat_t) bool {
	var now unix.Stat_t
	return unix.Fstatat(folder, name, &now, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		now.Dev == before.Dev && now.Ino == before.Ino && now.Mode == before.Mode && now.Size == before.Size && now.Mtim == before.Mtim
}

// isUnused reports whether name is as it was before, and nobody has it open for writing.
func isUnused(folder int, name string, before *unix.Stat_t) bool {
	if fd, err := unix.Openat(folder, name, readFlags, 0); err == nil {
		defer unix.Close(fd)
		if _, err := lease(fd); err != nil {
			return false
		}
	}
	return isSame(folder, name, before)
}
