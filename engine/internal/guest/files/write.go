package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// The names of staged files. A watch tells by them what an upload does.
const (
	stagedPrefix    = ".space-upload-"
	replacingPrefix = stagedPrefix + "over-"
)

// attributes are what a written file gets.
type attributes struct {
	mode     uint32
	uid, gid uint32
	extended guestapi.Attributes
	replaces bool
}

// Write makes or replaces the file. A link is written through. Mode 0 keeps the old file's, or else is 0644.
// With exclusive it fails if the file exists once all of content has arrived.
func (t Target) Write(mode uint32, extended guestapi.Attributes, exclusive bool, content io.Reader) (engine.FileInfo, error) {
	if mode > permissionBits {
		return engine.FileInfo{}, badMode(mode)
	}
	if t.folder {
		return engine.FileInfo{}, engine.Errorf(engine.CodeInvalidRequest, "%s/ names a folder: add the file's name", t.path)
	}
	path, err := followLinks(t.path)
	if err != nil {
		return engine.FileInfo{}, err
	}
	old, err := os.Lstat(path)
	if err == nil {
		mode = cmp.Or(mode, status(old).Mode&permissionBits)
		err = requireRegular(path, old)
	} else if errors.Is(err, fs.ErrNotExist) {
		mode = cmp.Or(mode, 0o644)
		_, err = t.makeFolders(filepath.Dir(path))
	}
	if err == nil {
		attr := t.attributes(old, mode)
		attr.extended = extended
		commit := moveIntoPlace
		if exclusive {
			commit = moveToFreePlace
		}
		err = replace(path, attr, content, commit)
	}
	if err != nil {
		return engine.FileInfo{}, err
	}
	return t.Stat(true)
}

func badMode(mode uint32) error {
	return engine.Errorf(engine.CodeInvalidRequest, "%o is not a file mode: give one like 0644", mode)
}

// attributes leaves a replaced file with its owner, so that editing a system file does not hand it to the user.
func (t Target) attributes(old fs.FileInfo, mode uint32) attributes {
	if old != nil && old.Mode().IsRegular() && !t.claim {
		return attributes{mode: mode, uid: status(old).Uid, gid: status(old).Gid, replaces: true}
	}
	return attributes{mode: mode, uid: t.owner.UID, gid: t.owner.GID, replaces: old != nil}
}

// followLinks differs from filepath.EvalSymlinks in that the last link may lead to a file yet to be made.
func followLinks(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(target) {
			folder, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(folder, target)
		}
		path = target
	}
	return "", &fs.PathError{Op: "write", Path: path, Err: syscall.ELOOP}
}

func stagedName(replaces bool) string {
	if replaces {
		return replacingPrefix + rand.Text()
	}
	return stagedPrefix + rand.Text()
}

// replace stages content beside path, so that a transfer that fails leaves the old file as it was. commit moves it there.
func replace(path string, attr attributes, content io.Reader, commit func(staged, path string) error) (err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			failed.Path = path // the staged name means nothing to the caller
		}
	}()
	staged, err := os.OpenFile(filepath.Join(filepath.Dir(path), stagedName(attr.replaces)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(staged, attr, content), staged.Close()); err == nil {
		err = commit(staged.Name(), path)
	}
	if err != nil {
		_ = os.Remove(staged.Name())
	}
	return err
}

// moveIntoPlace renames a staged file, or copies it if path is a mount point, such as /etc/hosts.
func moveIntoPlace(staged, path string) error {
	err := syscall.Rename(staged, path)
	if errors.Is(err, syscall.EBUSY) {
		defer os.Remove(staged)
		return overwrite(path, staged)
	}
	return blame(path, err)
}

func moveToFreePlace(staged, path string) error {
	return blame(path, unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, path, unix.RENAME_NOREPLACE))
}

// blame adds the file's path to the error of a raw system call.
func blame(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: errno}
	}
	return err
}

func fill(file *os.File, attr attributes, content io.Reader) error {
	if err := writeAttributes(file, attr.extended); err != nil {
		return err
	}
	if err := writeContent(int(file.Fd()), content); err != nil {
		return blame(file.Name(), err)
	}
	// A change of owner clears the setuid bit, so the mode comes last.
	if err := file.Chown(int(attr.uid), int(attr.gid)); err != nil {
		return err
	}
	return syscall.Fchmod(int(file.Fd()), attr.mode)
}

func overwrite(path, source string) error {
	staged, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer staged.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, staged)
	return errors.Join(err, file.Close())
}
