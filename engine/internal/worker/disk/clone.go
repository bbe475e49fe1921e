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

// CloneDir reflinks a folder recursively. It may hold only files and folders.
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

// Discard removes a file or a folder. It renames it first, so that nobody sees it half removed. A missing one is not an
// error.
func Discard(path string) error {
	trash := path + ".discarded"
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if os.Rename(path, trash) != nil { // a full disk may refuse the new name
		trash = path
	}
	return os.RemoveAll(trash)
}
