package files

import (
	"errors"
	"io/fs"
	"syscall"

	"example.com/space/engine"
)

// Classify gives a filesystem error the code and the reason that tell a caller what to do about it.
func Classify(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	message := err.Error()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		message = failed.Path + ": " + errno.Error()
	}
	code := engine.CodeInternal
	switch errno {
	case syscall.ENOENT:
		code = engine.CodeNotFound
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		code = engine.CodeForbidden
	case syscall.EEXIST, syscall.ENOTEMPTY, syscall.EBUSY, syscall.ETXTBSY:
		code = engine.CodeConflict
	case syscall.ENOTDIR, syscall.EISDIR, syscall.EINVAL, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EXDEV, syscall.EFBIG:
		code = engine.CodeInvalidRequest
	case syscall.ENOSPC, syscall.EDQUOT:
		return engine.Errorf(engine.CodeFailedPrecondition, "%s: remove some files, or create a sandbox with a larger disk", message).
			WithReason(engine.ReasonGuestDiskFull)
	}
	if errno == syscall.ENOENT || errno == syscall.ENOTDIR {
		return engine.Errorf(code, "%s", message).WithReason(engine.ReasonNoFile)
	}
	return engine.Errorf(code, "%s", message)
}
