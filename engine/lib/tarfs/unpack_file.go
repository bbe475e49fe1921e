package tarfs

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"path"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// creator makes an entry as base in a folder. It fails with EEXIST, before it has read anything, if that name is taken.
// old is nil unless it replaces something.
type creator func(folder int, base string, old *unix.Stat_t) error

// place makes an entry under another name first, so that a failure leaves the old one. In a folder that the archive has
// made there is usually none, so it skips the staging, which is most of what a small file costs.
func (u *unpacker) place(name string, create creator) error {
	folder, err := u.enter(path.Dir(name))
	if err != nil {
		return err
	}
	delete(u.links, name)
	delete(u.files, name)
	if u.made(folder.name) {
		if err := create(folder.fd, path.Base(name), nil); !errors.Is(err, unix.EEXIST) {
			if err != nil {
				_ = unix.Unlinkat(folder.fd, path.Base(name), 0)
			}
			return err
		}
	}
	return u.replace(folder.fd, name, create)
}

func (u *unpacker) replace(folder int, name string, create creator) error {
	base, old := path.Base(name), new(unix.Stat_t)
	switch err := unix.Fstatat(folder, base, old, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, unix.ENOENT):
		old = nil
	case err != nil:
		return err
	case old.Mode&unix.S_IFMT == unix.S_IFDIR:
		return engine.Errorf(engine.CodeConflict, "%s is a folder, where a file is needed: move it away", u.path(name))
	}
	staged := u.StagedName(old != nil)
	err := create(folder, staged, old)
	if err == nil && u.Rename != nil {
		err = u.Rename(u.sibling(name, staged), u.path(name))
	} else if err == nil {
		err = unix.Renameat(folder, staged, folder, base)
	}
	// It is also still there after a rename onto another name of the same file.
	if err != nil || old != nil && old.Nlink > 1 {
		_ = unix.Unlinkat(folder, staged, 0)
	}
	return err
}

func (u *unpacker) addFile(name string, entry archived) error {
	mode, xattrs := u.mode(name, entry.Header), u.xattrs(name, entry.Header)
	err := u.place(name, func(folder int, base string, old *unix.Stat_t) error {
		fd, err := unix.Openat(folder, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		// A change of owner clears set-id bits and capabilities, and the mode may forbid setting attributes.
		if err = u.fill(fd, name, entry); err == nil {
			err = u.giveFile(fd, old)
		}
		if err == nil {
			u.setXattrs(name, xattrs, func(key string, value []byte) error { return unix.Fsetxattr(fd, key, value, 0) })
			err = unix.Fchmod(fd, mode)
		}
		if err := cmp.Or(err, unix.Close(fd)); err != nil {
			return err
		}
		return timesOf(entry.Header).set(folder, base)
	})
	if err == nil && !u.Trusted {
		u.files[name] = true
	}
	return err
}

func (u *unpacker) fill(fd int, name string, entry archived) error {
	if u.Limits != nil {
		if err := u.Limits.TakeSpace(fd, totalLength(entry.data)); err != nil {
			return engine.Errorf(engine.CodeFailedPrecondition, "%s: %v", u.path(name), err)
		}
	}
	sparse := IsSparse(entry.Header)
	if !sparse && u.Fill != nil {
		return u.Fill(fd, entry.content)
	}
	if u.buffer == nil {
		u.buffer = make([]byte, bufferBytes)
	}
	if sparse {
		return writeSparse(fd, entry.Size, entry.data, entry.content, u.buffer)
	}
	_, err := io.CopyBuffer(RawFile(fd), entry.content, u.buffer)
	return err
}

// giveFile leaves a replaced file with its owner, so that editing a system file does not hand it to the user.
func (u *unpacker) giveFile(fd int, old *unix.Stat_t) error {
	switch {
	case u.Owner == nil:
		return nil
	case old != nil && old.Mode&unix.S_IFMT == unix.S_IFREG && !u.Owner.TakesOver:
		return unix.Fchown(fd, int(old.Uid), int(old.Gid))
	default:
		return unix.Fchown(fd, int(u.Owner.UID), int(u.Owner.GID))
	}
}

func (u *unpacker) addSymlink(name string, header *tar.Header) error {
	err := u.place(name, func(folder int, base string, _ *unix.Stat_t) error {
		if err := unix.Symlinkat(header.Linkname, folder, base); err != nil {
			return err
		}
		return u.finishNode(folder, base, name, header)
	})
	u.links[name] = err == nil
	return err
}

func (u *unpacker) addPipe(name string, header *tar.Header) error {
	if !u.Preserve {
		u.Report.notef(u.path(name), "left out, since it is a named pipe")
		return nil
	}
	return u.place(name, func(folder int, base string, _ *unix.Stat_t) error {
		if err := unix.Mkfifoat(folder, base, 0o600); err != nil {
			return err
		}
		if err := u.finishNode(folder, base, name, header); err != nil {
			return err
		}
		return unix.Fchmodat(folder, base, u.mode(name, header), 0)
	})
}

// finishNode sets the owner, attributes and times of a link or a pipe.
func (u *unpacker) finishNode(folder int, base, name string, header *tar.Header) error {
	if err := u.give(folder, base); err != nil {
		return err
	}
	u.setXattrs(name, u.xattrs(name, header), onPath(u.sibling(name, base)))
	return timesOf(header).set(folder, base)
}

func (u *unpacker) addHardLink(name string, header *tar.Header) error {
	original, err := u.Locate(header.Linkname)
	if err != nil || !u.Trusted && !u.files[original] {
		return engine.Errorf(engine.CodeInvalidRequest, "%s is a hard link to a file that is not part of the copy", u.path(name))
	}
	for above := path.Dir(original); above != "."; above = path.Dir(above) {
		if u.links[above] {
			return u.throughLink(above)
		}
	}
	if original == name {
		return nil
	}
	isLink := u.links[original]
	err = u.place(name, func(folder int, base string, _ *unix.Stat_t) error {
		return unix.Linkat(u.open[0].fd, original, folder, base, 0)
	})
	if isLink {
		u.links[name] = true
	} else if err == nil && !u.Trusted {
		u.files[name] = true
	}
	return err
}

// RawFile writes to a descriptor. It spares the system calls with which an os.File joins the poller.
type RawFile int

func (f RawFile) Write(data []byte) (written int, err error) {
	for written < len(data) {
		n, err := unix.Write(int(f), data[written:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}
