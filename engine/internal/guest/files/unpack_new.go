package files

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// addNew writes a file into a folder that the archive has made. There is no old file to keep until the new one is whole,
// so it skips the staging, which is most of what a small file costs. It fails with fs.ErrExist before it has read anything.
func (u unpacker) addNew(path string, header *tar.Header, content io.Reader) error {
	file, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err == nil {
		if err = errors.Join(u.fillNew(file, path, header, content), unix.Close(file)); err != nil {
			_ = unix.Unlink(path)
		}
	}
	return blame(path, err)
}

// blame names the file in the error of a bare system call.
func blame(path string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: errno}
	}
	return err
}

func (u unpacker) fillNew(file int, path string, header *tar.Header, content io.Reader) error {
	if err := writeContent(rawFile(file), content); err != nil {
		return err
	}
	// A change of owner clears the setuid bit, so the mode comes after it.
	if err := unix.Fchown(file, int(u.owner.UID), int(u.owner.GID)); err != nil {
		return err
	}
	if err := unix.Fchmod(file, uint32(header.Mode&permissionBits)); err != nil {
		return err
	}
	return unix.UtimesNano(path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}})
}
