package tarfs

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// UnpackOptions say where an archive goes, and how far it is trusted.
type UnpackOptions struct {
	// Folder must exist. Its own mode and times are left alone.
	Folder string
	// Locate returns an entry's clean path below Folder, or refuses its name.
	Locate func(entry string) (string, error)
	// Trusted keeps set-id bits and the extended attributes outside user.*. It also follows the links to folders that
	// were there before, and lets a hard link name a file that was. Nothing is ever written through the archive's own links.
	Trusted bool
	// Preserve keeps named pipes and extended attributes, and gives folders that were there before the archive's mode and times.
	Preserve bool
	// Owner, if set, is given what is made.
	Owner *Owner
	// Limits, if set, may end the unpacking.
	Limits Limits
	Report Reporter

	// StagedName returns a new name, under which an entry waits beside its place until it is whole.
	StagedName func(replaces bool) string
	// Rename, if set, moves a staged entry to its place.
	Rename func(staged, path string) error
	// Fill, if set, writes the content of an empty file that is not sparse.
	Fill func(fd int, content io.Reader) error
}

// Owner is a user and a group.
type Owner struct {
	UID, GID uint32
	// TakesOver also gives them the regular files that are replaced, which otherwise keep their owners.
	TakesOver bool
}

// Limits bound what an archive takes of this machine.
type Limits interface {
	// TakeName is called for each entry, and for each folder that is made on the way to one.
	TakeName(name string) error
	// TakeSpace is called before size bytes are written to an empty file.
	TakeSpace(fd int, size int64) error
}

// Unpack writes a tar's entries into a folder, and reads no further than the archive's end. It replaces a file only once
// its new contents are whole. It makes no devices.
func Unpack(r io.Reader, options UnpackOptions) (err error) {
	root, err := unix.Open(options.Folder, folderFlags, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: options.Folder, Err: err}
	}
	u := &unpacker{
		UnpackOptions: options, open: []openFolder{{name: ".", fd: root}},
		folders: map[string]*folder{}, links: map[string]bool{}, files: map[string]bool{},
	}
	defer u.closeFolders()
	defer func() { err = cmp.Or(err, u.finishFolders()) }()
	for entries := newReader(r); err == nil; {
		var entry archived
		if entry, err = entries.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = u.add(entry)
		}
	}
	return ExplainFormat(err)
}

// ExplainFormat gives the errors of a damaged archive a code and plain words, and leaves others alone.
func ExplainFormat(err error) error {
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF) {
		return engine.Errorf(engine.CodeInvalidRequest, "the archive is cut off, or is not an uncompressed tar: %v", err)
	}
	return err
}

type unpacker struct {
	UnpackOptions
	// open holds the folders from the root to the one in use.
	open    []openFolder
	folders map[string]*folder
	// links are the symbolic links that the archive made, and files its regular files, if it is not trusted.
	links, files map[string]bool
	buffer       []byte
}

func (u *unpacker) path(name string) string {
	if u.Folder == "." {
		return name
	}
	return strings.TrimSuffix(u.Folder, "/") + "/" + name
}

func (u *unpacker) takeName(name string) error {
	if u.Limits == nil {
		return nil
	}
	return u.Limits.TakeName(name)
}

func (u *unpacker) add(entry archived) error {
	if entry.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := u.Locate(entry.Name)
	if err != nil {
		return err
	}
	if err := u.takeName(name); err != nil {
		return err
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		err = u.addFolder(name, entry.Header)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		err = u.addFile(name, entry)
	case tar.TypeSymlink:
		err = u.addSymlink(name, entry.Header)
	case tar.TypeLink:
		err = u.addHardLink(name, entry.Header)
	case tar.TypeFifo:
		err = u.addPipe(name, entry.Header)
	case tar.TypeChar, tar.TypeBlock:
		u.Report.notef(u.path(name), "left out, since it is a device")
	default:
		u.Report.notef(u.path(name), "left out, since it is of the unknown type %q", entry.Typeflag)
	}
	return u.blame(name, err)
}

// blame adds the entry's name to the error of a raw system call.
func (u *unpacker) blame(name string, err error) error {
	if errno, bare := err.(unix.Errno); bare { //nolint:errorlint // a wrapped one has its context already
		return &fs.PathError{Op: "write", Path: u.path(name), Err: errno}
	}
	return err
}

// mode returns the bits of an entry's mode that are to be kept.
func (u *unpacker) mode(name string, header *tar.Header) uint32 {
	mode := uint32(header.Mode & 0o7777)
	if u.Trusted {
		return mode
	}
	if mode&unix.S_ISUID != 0 {
		u.Report.notef(u.path(name), "left out the setuid bit")
	}
	if mode&unix.S_ISGID != 0 {
		u.Report.notef(u.path(name), "left out the setgid bit")
	}
	return mode &^ (unix.S_ISUID | unix.S_ISGID)
}

// give hands a new entry to the owner.
func (u *unpacker) give(folder int, base string) error {
	if u.Owner == nil {
		return nil
	}
	return unix.Fchownat(folder, base, int(u.Owner.UID), int(u.Owner.GID), unix.AT_SYMLINK_NOFOLLOW)
}

// times are an entry's times of access and modification.
type times [2]unix.Timespec

func timesOf(header *tar.Header) times {
	return times{timespec(header.AccessTime), timespec(header.ModTime)}
}

func timespec(t time.Time) unix.Timespec {
	if t.IsZero() {
		return unix.Timespec{Nsec: unix.UTIME_OMIT}
	}
	return unix.Timespec{Sec: t.Unix(), Nsec: int64(t.Nanosecond())}
}

func (t times) set(folder int, base string) error {
	return unix.UtimesNanoAt(folder, base, t[:], unix.AT_SYMLINK_NOFOLLOW)
}

// sibling is the path of base in the folder that name is in.
func (u *unpacker) sibling(name, base string) string { return u.path(path.Join(path.Dir(name), base)) }
