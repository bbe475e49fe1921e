// Package backup writes all that an engine stores as one tar, and reads that into another engine, of any mode.
// docs/storage.md describes the format. The tar is not encrypted, and gives away every secret.
package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/worker/delta"
)

const (
	format = 1

	headerFile   = "backup.json"
	objectsDir   = "objects/"
	databaseFile = "space.db"

	// maxLinkedBytes is within what S3 can copy.
	maxLinkedBytes = 4 << 30
)

// Engine is the one that is backed up or restored.
type Engine struct {
	Store   *store.Store
	Blobs   blob.Store
	Workers fleet.Directory
	Key     vault.Key
	// TempDir is as in os.MkdirTemp.
	TempDir string
}

// header is the first entry.
type header struct {
	CreatedAt time.Time `json:"created_at"`
	Schema    int64     `json:"schema"`
	// Key is the vault key of the backup's own database.
	Key []byte `json:"key"`
}

// errWrite marks a failure within an entry, after which no other can follow.
var errWrite = errors.New("the backup was cut short")

// archive writes the entries. Each object appears once.
type archive struct {
	tar     *tar.Writer
	blobs   blob.Store
	written map[blob.Key]bool
	// layers has the entry of each layer by its digest, since snapshots have many in common.
	layers map[string]string
}

func (a *archive) add(entry tar.Header, content io.Reader) error {
	entry.Mode = 0o600
	err := a.tar.WriteHeader(&entry)
	if err == nil && entry.Size > 0 {
		_, err = io.CopyN(a.tar, content, entry.Size)
	}
	if err != nil {
		return errors.Join(errWrite, err)
	}
	return nil
}

func (a *archive) addBytes(name string, data []byte) error {
	return a.add(tar.Header{Name: name, Size: int64(len(data))}, bytes.NewReader(data))
}

func addJSON[T any](a *archive, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return a.addBytes(name, data)
}

// addObject copies an object of the shared store, to be restored under that key.
func (a *archive) addObject(ctx context.Context, object delta.Object, as blob.Key) error {
	name, digest := objectsDir+string(as), path.Base(string(as))
	isLayer := strings.HasSuffix(path.Dir(name), "/layers") && strings.HasPrefix(string(as), "captures/")
	if a.written[as] {
		return nil
	} else if first := a.layers[digest]; isLayer && first != "" {
		return a.add(tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: first}, nil)
	}
	content, err := a.blobs.Get(ctx, object.Key)
	if err != nil {
		return err
	}
	defer content.Close()
	if object.Size == 0 {
		var data []byte
		if data, err = io.ReadAll(content); err == nil {
			err = a.addBytes(name, data)
		}
	} else {
		err = a.add(tar.Header{Name: name, Size: object.Size}, content)
	}
	if a.written[as] = err == nil; err == nil && isLayer && object.Size <= maxLinkedBytes {
		a.layers[digest] = name
	}
	return err
}
