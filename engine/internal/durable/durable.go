// Package durable makes files appear whole or not at all, also across a power cut.
package durable

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with data, readable by its owner alone.
func WriteFile(path string, data []byte) error { return WriteFrom(path, bytes.NewReader(data)) }

// WriteFrom replaces the file at path with content, readable by its owner alone.
func WriteFrom(path string, content io.Reader) error {
	staged, err := os.CreateTemp(filepath.Dir(path), ".staged-*")
	if err != nil {
		return err
	}
	defer os.Remove(staged.Name())
	_, err = io.Copy(staged, content)
	if err := errors.Join(err, staged.Sync(), staged.Close()); err != nil {
		return err
	}
	return Rename(staged.Name(), path)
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
