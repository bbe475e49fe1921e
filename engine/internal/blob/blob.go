// Package blob is the shared store: a folder or an S3 bucket of large immutable objects. It holds templates' root
// filesystems, captures, volumes and stashed uploads. The API and all workers read and write it.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"example.com/space/engine"
)

// Key is a slash-separated name in a Store.
type Key string

// RootfsKey is where the compressed root filesystem with that digest is kept.
func RootfsKey(digest engine.Digest) Key { return Key("rootfs/" + digest.Hex() + ".ext4.zst") }

// DifferencePrefix holds the root filesystems that are stored as differences from a parent, each named by its digest.
const DifferencePrefix Prefix = "rootfs/"

// ChainKey is where that element of an engine.Manifest's Chain is kept.
func ChainKey(chain []engine.Rootfs, index int) Key {
	if index == 0 {
		return RootfsKey(chain[0].Digest)
	}
	return DifferencePrefix.Key(chain[index].Digest.Hex())
}

// DeleteRootfs deletes the root filesystem with that digest, whether it is a whole image or a difference.
func DeleteRootfs(ctx context.Context, store Store, digest engine.Digest) error {
	return errors.Join(store.Delete(ctx, RootfsKey(digest)), store.Delete(ctx, DifferencePrefix.Key(digest.Hex())))
}

// Prefix is a key prefix that ends in a slash.
type Prefix string

// CapturePrefix holds what was saved of the sandbox or the snapshot with that id.
func CapturePrefix(owner string) Prefix { return Prefix("captures/" + owner + "/") }

// VolumePrefix holds a volume.
func VolumePrefix(id engine.VolumeID) Prefix { return Prefix("volumes/" + id + "/") }

// BasePrefix holds the memory files of a release's boot snapshots. Captures are stored as differences from them.
func BasePrefix(release engine.Digest) Prefix { return Prefix("bases/" + release.Hex() + "/") }

// StashPrefix holds the objects of the store's stashed item with that id.
func StashPrefix(id string) Prefix { return Prefix("stash/" + id + "/") }

// Layers is the part of a capture's prefix whose objects can be copied to another capture's. Each is named by its digest.
func (p Prefix) Layers() Prefix { return p + "layers/" }

// Key names an object under the prefix.
func (p Prefix) Key(name string) Key { return Key(string(p) + name) }

// Validate rejects a prefix that could match more keys than intended, such as one made from an empty id.
func (p Prefix) Validate() error {
	if dir, closed := strings.CutSuffix(string(p), "/"); !closed || dir == "." || !fs.ValidPath(dir) {
		return fmt.Errorf("%.200q is not a prefix of keys: it must be names that each end in a slash", p)
	}
	return nil
}

// Store keeps objects. A missing one is fs.ErrNotExist.
type Store interface {
	// Put reads content to its end. The object appears whole and durable, or, if reading fails, not at all.
	Put(ctx context.Context, key Key, content io.Reader, size int64) error
	Get(ctx context.Context, key Key) (io.ReadCloser, error)
	// Copy is a Put of another object's content that does not transfer it. Each can be deleted without the other.
	// It fails where the store cannot do that, as S3 cannot for over 5 GiB.
	Copy(ctx context.Context, from, to Key) error
	// Stat returns an object's size.
	Stat(ctx context.Context, key Key) (int64, error)
	// Delete is no error for a missing object.
	Delete(ctx context.Context, key Key) error
	// List returns the names under which a prefix's objects are stored, at any depth, in no set order.
	// Those of an Encrypted store are hashes, which Get does not take.
	List(ctx context.Context, prefix Prefix) ([]Key, error)
	// DeletePrefix deletes all objects under a prefix, except those to keep. It is no error if there are none.
	DeletePrefix(ctx context.Context, prefix Prefix, keep ...Key) error
}

// deleteEach is DeletePrefix, one object at a time.
func deleteEach(ctx context.Context, store Store, prefix Prefix, keep []Key) error {
	keys, err := store.List(ctx, prefix)
	if err != nil {
		return err
	}
	for _, key := range slices.DeleteFunc(keys, func(key Key) bool { return slices.Contains(keep, key) }) {
		if err := store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
