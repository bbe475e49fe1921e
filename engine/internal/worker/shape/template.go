package shape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
)

const imageFile = "rootfs.ext4"

// fetch returns the path of the release's image in the pool, bringing it from the blob store the first time.
func (s *Store) fetch(ctx context.Context, template workerapi.Release) (string, error) {
	dir := filepath.Join(s.templatesDir, template.Digest.Hex())
	err := s.jobs.ensure(ctx, dir, func(ctx context.Context, staged string) error {
		rootfs := template.Manifest.Rootfs
		compressed, err := s.blobs.Get(ctx, blob.RootfsKey(rootfs.Digest))
		if err != nil {
			return err
		}
		defer compressed.Close()
		return Unpack(compressed, rootfs, filepath.Join(staged, imageFile))
	})
	if err != nil {
		return "", fmt.Errorf("fetch template %s: %w", template.Digest, err)
	}
	return filepath.Join(dir, imageFile), nil
}

// Unpack verifies a compressed root filesystem, and writes it as a sparse image.
func Unpack(compressed io.Reader, rootfs engine.Rootfs, target string) error {
	const largestWindow = 128 << 20
	decoder, err := zstd.NewReader(blob.Verified(compressed, rootfs.Digest, rootfs.Size), zstd.WithDecoderMaxWindow(largestWindow), zstd.WithDecoderLowmem(true))
	if err != nil {
		return err
	}
	defer decoder.Close()
	image, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := disk.WriteSparse(image, io.LimitReader(decoder, rootfs.ImageSize+1))
	if err == nil && size != rootfs.ImageSize {
		err = fmt.Errorf("the image does not have the %d bytes that its manifest states", rootfs.ImageSize)
	}
	return errors.Join(err, image.Close())
}

// Templates lists the releases that have been fetched.
func (s *Store) Templates() []engine.Digest {
	names, _ := fs.Glob(os.DirFS(s.templatesDir), "*") // the pattern is valid
	var digests []engine.Digest
	for _, name := range names {
		if digest := engine.Digest("sha256:" + name); digest.Valid() {
			digests = append(digests, digest)
		}
	}
	return digests
}
