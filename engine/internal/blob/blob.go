// Package blob is the store of large immutable objects that the API and all workers share.
package blob

import (
	"context"
	"io"

	"example.com/space/engine"
)

// Key is a slash-separated name in a Store.
type Key string

// RootfsKey is where the compressed root filesystem with that digest is kept.
func RootfsKey(digest engine.Digest) Key { return Key("rootfs/" + digest.Hex() + ".ext4.zst") }

// Store keeps objects. A missing one is fs.ErrNotExist.
type Store interface {
	// Put reads content to its end. The object appears whole and durable, or, if reading fails, not at all.
	Put(ctx context.Context, key Key, content io.Reader, size int64) error
	Get(ctx context.Context, key Key) (io.ReadCloser, error)
	// Stat returns an object's size.
	Stat(ctx context.Context, key Key) (int64, error)
	// Delete is no error for a missing object.
	Delete(ctx context.Context, key Key) error
}
