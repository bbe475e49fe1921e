package tree

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"example.com/space/engine"
)

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// writeError names the path as the image knows it. What is not the input's fault, such as ENOSPC, stays in the chain.
func writeError(name string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	switch errno {
	case syscall.ENOTDIR:
		return invalid("cannot write %.200q: a file is where a folder is needed; remove it first, or choose another path", name)
	case syscall.EISDIR:
		return invalid("cannot write %.200q: a folder is there; remove it first, or choose another path", name)
	case syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ENOENT:
		return invalid("cannot write %.200q: %v", name, errno)
	default:
		return &fs.PathError{Op: "write", Path: name, Err: errno}
	}
}

// archiveError tells a damaged archive from a reader that failed.
func archiveError(err error) error {
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the tar archive is damaged or cut short (%v): fetch or make it again", err)
	}
	return err
}
