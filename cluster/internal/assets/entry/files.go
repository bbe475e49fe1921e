package entry

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Publish readies a staged file or tree for its rename: readable by all whatever the umask, never setuid, and on disk.
func Publish(root string) error {
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() == fs.ModeSymlink {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if d.IsDir() || info.Mode()&0o100 != 0 {
			mode = 0o755
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
	})
}

// WriteFile creates path, which must not exist, with what the reader holds.
func WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// CopyProgram copies the file at src to dst, as an executable.
func CopyProgram(src, dst string) error {
	file, err := os.Open(src)
	if err != nil {
		return err
	}
	return errors.Join(WriteFile(dst, file, 0o755), file.Close())
}

// HashFile returns the SHA-256 of a file, in hex.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}

// syncFilesystem is far quicker than syncing a tree of thousands of files one by one.
func syncFilesystem(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}
