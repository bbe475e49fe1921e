package workspace

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

var errEdited = errors.New("it changed here in the meantime, and is left as it is")

// checkUnedited fails unless the file is still what the plan saw. No editor takes a lock, so an instant remains after it.
func checkUnedited(folder *os.Root, name string, seen Version) error {
	before, err := folder.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && seen.Kind == Absent:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return errEdited
	case err != nil:
		return err
	case seen.Kind == Absent: // it is new since the plan, or the filesystem takes .ENV for .env
		return fs.ErrExist
	}
	var now Version
	err = readEntry(folder, name, before, func(content io.Reader) error {
		hash := sha256.New()
		_, err := io.Copy(hash, content)
		now = Version{Kind: kindOf(before.Mode()), Digest: digest(hash.Sum(nil))}
		return err
	})
	if err != nil {
		return err
	}
	after, err := folder.Lstat(name) // a large file takes long enough to read for an edit to fall behind the reading
	if err != nil || !now.same(seen) || !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) {
		return errEdited
	}
	return nil
}

// readEntry hands over a file's content or a link's target, and passes over all else.
func readEntry(folder *os.Root, name string, info fs.FileInfo, take func(io.Reader) error) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := folder.Readlink(name)
		if err != nil {
			return err
		}
		return take(strings.NewReader(target))
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	file, err := folder.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return take(file)
}
