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
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
)

// imageName is the same for all releases whose image has that chain. A difference never has a whole image's name, even
// if someone uploads its bytes as one.
func imageName(chain []engine.Rootfs) string {
	last := chain[len(chain)-1]
	if len(chain) > 1 {
		return last.Digest.Hex() + ".ext4"
	}
	return fmt.Sprintf("%s-%d.ext4", last.Digest.Hex(), last.ImageSize)
}

func (s *Store) templateDir(release engine.Digest) string {
	return filepath.Join(s.templatesDir, release.Hex())
}

// Image returns the path of the release's image in the pool, which must not be written. The first time, it comes from
// another release with the same root filesystem, or else from the blob store.
func (s *Store) Image(ctx context.Context, template workerapi.Release) (string, error) {
	dir, chain := s.templateDir(template.Digest), template.Manifest.Chain()
	defer s.use(dir)()
	err := s.jobs.ensure(ctx, dir, func(ctx context.Context, staged string) error { return s.fetch(ctx, chain, staged) })
	if err != nil {
		return "", fmt.Errorf("fetch template %s: %w", template.Digest, err)
	}
	return filepath.Join(dir, imageName(chain)), nil
}

// fetch creates a chain's image in dir. It downloads only what follows the last of the chain's images that is here.
func (s *Store) fetch(ctx context.Context, chain []engine.Rootfs, dir string) error {
	target, last := filepath.Join(dir, imageName(chain)), len(chain)-1
	for _, other := range s.Templates() {
		if disk.Clone(filepath.Join(s.templateDir(other), imageName(chain)), target) == nil {
			return nil
		}
	}
	if last == 0 {
		compressed, err := s.blobs.Get(ctx, blob.ChainKey(chain, 0))
		if err != nil {
			return err
		}
		defer compressed.Close()
		return Unpack(compressed, chain[0], target)
	}
	if err := s.fetch(ctx, chain[:last], dir); err != nil {
		return err
	}
	pair := delta.Pair{File: target, Base: filepath.Join(dir, imageName(chain[:last]))}
	difference := delta.Image{Runs: delta.Part{Digest: chain[last].Digest, Size: chain[last].Size}, Size: chain[last].ImageSize}
	if err := (delta.PartStore{Blobs: s.blobs, Prefix: blob.DifferencePrefix}).GetImage(ctx, difference, pair); err != nil {
		return err
	}
	return os.Remove(pair.Base)
}

// Adopt stores a reflink of the image that the release was packed from, so that it need not be fetched.
func (s *Store) Adopt(ctx context.Context, template workerapi.Release, image string) error {
	defer s.use(s.templateDir(template.Digest))()
	return s.jobs.ensureWithin(ctx, s.templateDir(template.Digest), func(_ context.Context, staged string) error {
		return disk.Clone(image, filepath.Join(staged, imageName(template.Manifest.Chain())))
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
