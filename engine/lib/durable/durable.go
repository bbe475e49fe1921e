// Package durable makes files appear whole or not at all, also across a power cut.
package durable

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// WriteFile replaces the file at path with data, readable by its owner alone.
func WriteFile(path string, data []byte) error { return WriteFrom(path, bytes.NewReader(data)) }

// WriteFrom replaces the file at path with content, readable by its owner alone.
func WriteFrom(path string, content io.Reader) error {
	return Replace(path, 0o600, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}

// Replace replaces the file at path with one that fill writes, and that has mode less the umask.
// Where the filesystem allows, the file has no name while it is written, so that a crash then leaves nothing.
func Replace(path string, mode fs.FileMode, fill func(*os.File) error) error {
	staged := filepath.Join(filepath.Dir(path), ".staged-"+rand.Text())
	defer os.Remove(staged)
	file, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, mode)
	nameless := err == nil
	if !nameless {
		if file, err = os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err == nil && nameless {
		err = Link(file, staged)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return Rename(staged, path)
}

// Link gives a name to a file that was opened with O_TMPFILE.
func Link(file *os.File, path string) error {
	err := unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil {
		return &fs.PathError{Op: "link", Path: path, Err: err}
	}
	return nil
}

// Rename moves something that is already synced, and syncs its new name.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// Sync flushes a file or a folder.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// BuildDir makes the folder at path, unless it exists: fill writes into a staged one, which is synced and renamed.
// Only one caller at a time may build one path.
func BuildDir(path string, fill func(staged string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	staged := path + ".staged"
	defer os.RemoveAll(staged)
	if err := errors.Join(os.RemoveAll(staged), os.MkdirAll(staged, 0o700)); err != nil {
		return err
	}
	if err := fill(staged); err != nil {
		return err
	}
	if err := SyncTree(staged); err != nil {
		return err
	}
	return Rename(staged, path)
}

// SyncTree flushes a folder with all the files and folders in it.
func SyncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
			return err
		}
		return Sync(path)
	})
}
