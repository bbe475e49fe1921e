package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Clone makes target, which must not exist, a reflink of source, readable by its owner alone.
func Clone(source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := unix.IoctlFileClone(int(to.Fd()), int(from.Fd())); err != nil {
		return errors.Join(&os.LinkError{Op: "reflink", Old: source, New: target, Err: err}, to.Close(), os.Remove(target))
	}
	return to.Close()
}

// CloneDir is Clone for a folder of files and folders.
func CloneDir(source, target string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		copied := target + strings.TrimPrefix(path, source)
		if entry.IsDir() {
			return os.Mkdir(copied, 0o700)
		}
		return Clone(path, copied)
	})
}

// Discard removes a file or a folder, so that nobody finds a part of it under its name. A missing one is no error.
func Discard(path string) error {
	doomed := path + ".discarded"
	if err := os.RemoveAll(doomed); err != nil {
		return err
	}
	if os.Rename(path, doomed) != nil { // a full disk may refuse the new name
		doomed = path
	}
	return os.RemoveAll(doomed)
}
