package bootsnapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
)

// imageName is the same for all releases with that root filesystem.
func imageName(rootfs engine.Rootfs) string {
	return fmt.Sprintf("%s-%d.ext4", rootfs.Digest.Hex(), rootfs.ImageSize)
}

func (s *Store) templateDir(release engine.Digest) string {
	return filepath.Join(s.templatesDir, release.Hex())
}

// Image returns the path of the release's image in the pool, which must not be written. The first time, it comes from
// another release with the same root filesystem, or else from the blob store.
func (s *Store) Image(ctx context.Context, template workerapi.Release) (string, error) {
	dir, rootfs := s.templateDir(template.Digest), template.Manifest.Rootfs
	defer s.use(dir)()
	err := s.jobs.ensure(ctx, dir, func(ctx context.Context, staged string) error {
		target := filepath.Join(staged, imageName(rootfs))
		for _, other := range s.Templates() {
			if disk.Clone(filepath.Join(s.templateDir(other), imageName(rootfs)), target) == nil {
				return nil
			}
		}
		compressed, err := s.blobs.Get(ctx, blob.RootfsKey(rootfs.Digest))
		if err != nil {
			return err
		}
		defer compressed.Close()
		return Unpack(compressed, rootfs, target)
	})
	if err != nil {
		return "", fmt.Errorf("fetch template %s: %w", template.Digest, err)
	}
	return filepath.Join(dir, imageName(rootfs)), nil
}

// Adopt stores a reflink of the image that the release was packed from, so that it need not be fetched.
func (s *Store) Adopt(ctx context.Context, template workerapi.Release, image string) error {
	defer s.use(s.templateDir(template.Digest))()
	return s.jobs.ensureWithin(ctx, s.templateDir(template.Digest), func(_ context.Context, staged string) error {
		return disk.Clone(image, filepath.Join(staged, imageName(template.Manifest.Rootfs)))
	})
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

// Drop removes the images and boot snapshots of releases, and estimates the bytes freed. Running VMs keep their own
// hard links.
func (s *Store) Drop(releases []engine.Digest) (freed int64, err error) {
	var dirs []string
	for _, one := range slices.Concat(s.Images(), s.BootSnapshots()) {
		if slices.Contains(releases, one.Release) {
			dirs = append(dirs, one.Dir)
		}
	}
	freed = disk.Usage(dirs...)
	for _, dir := range dirs {
		err = errors.Join(err, disk.Discard(dir))
	}
	return freed, err
}
