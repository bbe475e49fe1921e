package home

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/space/engine/lib/durable"
)

// Root owns the engine's folder.
var Root = User{}

// WriteFile atomically and durably replaces path with a file that the user owns. It sets the owner and the mode through
// the open file, so that root never follows a link that a user has put in the folder.
func (u User) WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	return durable.Replace(path, 0o600, func(file *os.File) error {
		_, err := io.Copy(file, content)
		if err == nil && os.Geteuid() == 0 {
			err = file.Chown(u.UID, u.GID)
		}
		return errors.Join(err, file.Chmod(mode))
	})
}

// WritePrivate atomically writes a file that only the home's owner may read.
func (h Home) WritePrivate(path string, content io.Reader) error {
	info, err := os.Stat(h.Dir)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return User{UID: int(stat.Uid), GID: int(stat.Gid)}.WriteFile(path, content, 0o600)
}

// Publish atomically writes a file that anyone may read, and creates its folders. It leaves an identical file alone.
func (u User) Publish(path string, content []byte) error {
	if existing, err := os.ReadFile(path); err == nil && bytes.Equal(existing, content) {
		return nil
	}
	if err := u.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return u.WriteFile(path, bytes.NewReader(content), 0o644)
}

// ReadJSON reads a JSON file that this program wrote.
func ReadJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// WritePrivateJSON is WritePrivate for a value in JSON.
func (h Home) WritePrivateJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return h.WritePrivate(path, bytes.NewReader(append(data, '\n')))
}
