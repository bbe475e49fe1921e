package delta

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

const maxManifestBytes = 16 << 20

// PutManifest stores a record as plain JSON with its format's version. Put it after the parts that it names.
func PutManifest[T any](ctx context.Context, d PartStore, format int, manifest T) (engine.Digest, error) {
	data, err := durable.EncodeRecord(format, manifest)
	if err != nil {
		return "", err
	}
	if len(data) > maxManifestBytes {
		return "", fmt.Errorf("a manifest of %d bytes is too large for the shared store: the limit is %d", len(data), maxManifestBytes)
	}
	digest := engine.DigestOf(data)
	return digest, d.Blobs.Put(ctx, d.Key(digest), bytes.NewReader(data), int64(len(data)))
}

// GetManifest reads what PutManifest stored in this format or an earlier one.
func GetManifest[T any](ctx context.Context, d PartStore, format int, digest engine.Digest) (manifest T, err error) {
	err = d.open(ctx, digest, func(object io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(object, maxManifestBytes))
		if err != nil || engine.DigestOf(data) != digest {
			return fmt.Errorf("%w: it does not match its digest", ErrDamaged)
		}
		manifest, err = durable.DecodeRecord[T]("the manifest", data, format)
		return err
	})
	return manifest, err
}
