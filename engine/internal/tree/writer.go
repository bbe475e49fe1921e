package tree

import (
	"archive/tar"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/passwd"
)

// writer makes the entries of a tar below a root.
type writer struct {
	*cursor
	root disk
	// replace lets a file take a folder's place and the reverse, as in an archive but not in a COPY.
	replace bool
	// parents describes the folders that have no entry.
	parents tar.Header
	buffer  []byte
}

// write runs job with a writer, and then gives the folders that are still open their times.
func write(root string, job func(*writer) error) error {
	c, err := openCursor(root)
	if err != nil {
		return err
	}
	err = job(&writer{cursor: c, root: disk(root), parents: tar.Header{Mode: 0o755}})
	if closeErr := c.close(); err == nil {
		return closeErr
	}
	return err
}

// add makes one entry. Its name, and the target of a hard link, are below base.
func (w *writer) add(base string, header *tar.Header, content io.Reader) error {
	full := path.Join(base, relative(header.Name))
	switch {
	case !passwd.ValidID(header.Uid) || !passwd.ValidID(header.Gid):
		return invalid("%.200q has the owner %d:%d, which is out of range: make the archive again", header.Name, header.Uid, header.Gid)
	case full == base && header.Typeflag == tar.TypeDir:
		// The mode of the folder that an archive was made in must not lock users out of the one that it lands in.
		return nil
	case full == base:
		return writeError(full, unix.EISDIR)
	case header.Typeflag == tar.TypeLink:
		return writeError(full, w.addHardLink(full, path.Join(base, relative(header.Linkname))))
	}
	err := w.enter(path.Dir(full), w.makeParent)
	if err == nil {
		err = w.addHere(path.Base(full), header, content)
	}
	return writeError(full, err)
}

func (w *writer) addHere(name string, header *tar.Header, content io.Reader) error {
	parent := w.current().fd
	makeNode := func(kind uint32) error {
		device := unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor))
		return w.addSpecial(name, header, func() error { return unix.Mknodat(parent, name, kind, int(device)) })
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return w.addFile(name, header, content)
	case tar.TypeDir:
		return w.addFolder(name, header)
	case tar.TypeSymlink:
		return w.addSpecial(name, header, func() error { return unix.Symlinkat(header.Linkname, parent, name) })
	case tar.TypeChar:
		return makeNode(unix.S_IFCHR)
	case tar.TypeBlock:
		return makeNode(unix.S_IFBLK)
	case tar.TypeFifo:
		return makeNode(unix.S_IFIFO)
	default:
		return invalid("%.200q has the unknown type %q: make the archive again, as a POSIX tar", header.Name, header.Typeflag)
	}
}

// create calls attempt first, and removes an existing entry only if that fails, since most names are new.
func (w *writer) create(name string, attempt func() error) error {
	if err := w.prepare(); err != nil {
		return err
	}
	w.noteFresh(name)
	err := attempt()
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	if w.replace {
		err = w.remove(name)
	} else {
		w.at = ""
		err = unix.Unlinkat(w.current().fd, name, 0)
	}
	if err != nil {
		return err
	}
	return attempt()
}

func (w *writer) makeParent(name string) error {
	if err := w.makeFolder(name); err != nil {
		return err
	}
	return w.setFolder(&w.parents)
}

// makeFolder makes a folder where there is none, and moves into it.
func (w *writer) makeFolder(name string) error {
	err := w.create(name, func() error {
		err := unix.Mkdirat(w.current().fd, name, 0o700)
		if errors.Is(err, unix.EEXIST) && !w.replace {
			return unix.ENOTDIR
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.push(name)
}

func (w *writer) addFolder(name string, header *tar.Header) error {
	err := w.push(name)
	switch {
	case err == nil && role(header.PAXRecords[roleRecord]) == roleImplied:
		w.current().modified = &unix.Timespec{Nsec: unix.UTIME_NOW}
		return nil
	case err == nil && w.origins != nil:
		w.noteMerged()
		err = clearXattrs(w.current().fd)
	case err == nil:
	case errors.Is(err, unix.ENOENT) || w.replace:
		err = w.makeFolder(name)
	default:
		// A COPY goes through a link to a folder, such as /bin, and leaves both as they are.
		return w.enter(path.Join(w.current().path, name), w.makeParent)
	}
	if err != nil {
		return err
	}
	w.current().modified = new(timespec(header))
	return w.setFolder(header)
}

func (w *writer) setFolder(header *tar.Header) error {
	here := w.current()
	here.fileDefaults = fileDefaults{}
	if err := unix.Fchown(here.fd, header.Uid, header.Gid); err != nil {
		return err
	}
	if err := unix.Fchmod(here.fd, permissions(header)); err != nil {
		return err
	}
	return setXattrs(header, func(key string, value []byte) error { return unix.Fsetxattr(here.fd, key, value, 0) })
}

// addSpecial makes what cannot be opened: a link, a device or a fifo.
func (w *writer) addSpecial(name string, header *tar.Header, attempt func() error) error {
	if err := w.create(name, attempt); err != nil {
		return err
	}
	here := w.current()
	if err := unix.Fchownat(here.fd, name, header.Uid, header.Gid, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := unix.Fchmodat(here.fd, name, permissions(header), 0); err != nil {
			return err
		}
	}
	err := setXattrs(header, func(key string, value []byte) error {
		if strings.HasPrefix(key, "user.") {
			return unix.ENOTSUP // Linux has these only on files and folders.
		}
		return unix.Lsetxattr(w.root.path(path.Join(here.path, name)), key, value, 0)
	})
	if err != nil {
		return err
	}
	return setTime(here.fd, name, timespec(header))
}

func (w *writer) addHardLink(name, target string) error {
	explain := func(err error) error {
		if isMissing(err) || errors.Is(err, unix.EPERM) {
			return invalid("%.200q is a hard link to %.200q, which is not a file in the image: make the archive again", name, target)
		}
		return err
	}
	if err := w.enter(path.Dir(target), nil); err != nil {
		return explain(err)
	}
	targetFolder := w.current().path
	from, err := unix.FcntlInt(uintptr(w.current().fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	if err := w.enter(path.Dir(name), w.makeParent); err != nil {
		return err
	}
	base, targetBase := path.Base(name), path.Base(target)
	switch {
	case target == "/":
		return explain(unix.EPERM)
	case w.current().path == targetFolder && base == targetBase:
		// GNU tar writes this for a file that it was given twice.
		return nil
	}
	return explain(w.create(base, func() error { return unix.Linkat(from, targetBase, w.current().fd, base, 0) }))
}

// setXattrs comes after the owner and the content, since a change to either drops security.capability.
// As in Docker, it passes over those that the filesystem has no place for, such as macOS's.
func setXattrs(header *tar.Header, set func(key string, value []byte) error) error {
	for record, value := range header.PAXRecords {
		if key, found := strings.CutPrefix(record, xattrRecord); found {
			if err := set(key, []byte(value)); err != nil && !errors.Is(err, unix.ENOTSUP) {
				return err
			}
		}
	}
	return nil
}

// clearXattrs lets a layer's entry for a folder replace what a lower one gave it. A label of SELinux cannot be removed.
func clearXattrs(fd int) error {
	size, err := unix.Flistxattr(fd, nil)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil || size == 0 {
		return err
	}
	keys := make([]byte, size)
	if size, err = unix.Flistxattr(fd, keys); err != nil {
		return err
	}
	for key := range strings.SplitSeq(string(keys[:size]), "\x00") {
		if key != "" && key != "security.selinux" {
			err = errors.Join(err, unix.Fremovexattr(fd, key))
		}
	}
	return err
}

func permissions(header *tar.Header) uint32 { return uint32(header.Mode & 0o7777) }

func timespec(header *tar.Header) unix.Timespec {
	return unix.Timespec{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}
}
