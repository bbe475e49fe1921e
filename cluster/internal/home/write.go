package home

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Root owns the engine's folder.
var Root = User{}

// WriteFile replaces path, durably and in one step, with a file of the user's. The caller holds a lock on its folder.
func (u User) WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	staged := path + stagedSuffix
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	file, err := os.OpenFile(staged, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, u.own(staged), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(staged))
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WritePrivate is WriteFile for a file that only the home's owner may read.
func (h Home) WritePrivate(path string, content io.Reader) error {
	info, err := os.Stat(h.Dir)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return User{UID: int(stat.Uid), GID: int(stat.Gid)}.WriteFile(path, content, 0o600)
}

// Publish puts a file that anyone may read at path, in one step, with its folders. It needs no lock.
func (u User) Publish(path string, content []byte) error {
	if err := u.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "*"+stagedSuffix)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(content)
	if err = errors.Join(err, u.own(file.Name()), file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
