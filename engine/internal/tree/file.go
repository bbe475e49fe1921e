package tree

import (
	"archive/tar"
	"bytes"
	"io"

	"golang.org/x/sys/unix"
)

// fileDefaults records the mode and owner that the last new file in a folder got. The next one with that mode gets the
// same, whatever the umask and the folder's group or ACL, so most files need no chown or chmod.
type fileDefaults struct {
	known      bool
	asked, got uint32
	owner      ownership
}

func (w *writer) addFile(name string, header *tar.Header, content io.Reader) error {
	here, fd := w.current(), -1
	err := w.create(name, func() (err error) {
		fd, err = unix.Openat(here.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, permissions(header)&0o777)
		return err
	})
	if err != nil {
		return err
	}
	if err = w.fill(fd, header, content); err == nil {
		err = setFile(fd, header, &here.fileDefaults)
	}
	if closeErr := unix.Close(fd); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	return setTime(here.fd, name, timespec(header))
}

func setFile(fd int, header *tar.Header, defaults *fileDefaults) error {
	if asked := permissions(header) & 0o777; !defaults.known || defaults.asked != asked {
		var status unix.Stat_t
		if err := unix.Fstat(fd, &status); err != nil {
			return err
		}
		*defaults = fileDefaults{known: true, asked: asked, got: status.Mode & 0o7777, owner: ownership{int(status.Uid), int(status.Gid)}}
	}
	if defaults.owner != (ownership{header.Uid, header.Gid}) {
		if err := unix.Fchown(fd, header.Uid, header.Gid); err != nil {
			return err
		}
	}
	if defaults.got != permissions(header) {
		if err := unix.Fchmod(fd, permissions(header)); err != nil {
			return err
		}
	}
	return setXattrs(header, func(key string, value []byte) error { return unix.Fsetxattr(fd, key, value, 0) })
}

// hole is the shortest run of zeros that is left out of a sparse file.
var hole [32 << 10]byte

func (w *writer) fill(fd int, header *tar.Header, content io.Reader) error {
	if w.buffer == nil {
		w.buffer = make([]byte, bufferSize)
	}
	buffer, sparse := w.buffer, isSparse(header)
	if sparse {
		buffer = buffer[:len(hole)]
		if err := unix.Ftruncate(fd, header.Size); err != nil {
			return err
		}
	}
	for offset := int64(0); offset < header.Size; {
		chunk := buffer[:min(int64(len(buffer)), header.Size-offset)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return archiveError(err)
		}
		if sparse && bytes.Equal(chunk, hole[:len(chunk)]) {
			offset += int64(len(chunk))
			continue
		}
		for len(chunk) > 0 {
			n, err := unix.Pwrite(fd, chunk, offset)
			if err != nil {
				return err
			}
			chunk, offset = chunk[n:], offset+int64(n)
		}
	}
	return nil
}
