package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// contentStore is the folder of one scope's uploaded files, each named by its digest.
type contentStore string

func (c contentStore) path(digest engine.Digest) string {
	return filepath.Join(string(c), digest.Hex())
}

// claim reports whether the store has that content, and marks it as used.
func (c contentStore) claim(digest engine.Digest, size int64) bool {
	info, err := os.Stat(c.path(digest))
	return err == nil && info.Size() == size && touch(c.path(digest)) == nil
}

func touch(path string) error { return unix.Utimes(path, nil) }

// batch stages files for a contentStore. They are all synced before any is renamed, so that a power cut
// cannot leave wrong content under a digest's name.
type batch struct {
	store  contentStore
	dir    string
	staged map[engine.Digest]string
	buffer []byte
}

func (c contentStore) newBatch(dir string) (*batch, error) {
	return &batch{store: c, dir: dir, staged: map[engine.Digest]string{}, buffer: make([]byte, 128<<10)}, os.Mkdir(dir, 0o700)
}

// add stages content, and returns its digest.
func (b *batch) add(content io.Reader) (engine.Digest, error) {
	file, err := os.CreateTemp(b.dir, "")
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.CopyBuffer(io.MultiWriter(file, sum), content, b.buffer)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	digest := engine.DigestFromSum(sum.Sum(nil))
	b.staged[digest] = file.Name()
	return digest, nil
}

// sync flushes many files with the whole pool, which is quicker. A few do not wait for what sandboxes have written.
func (b *batch) sync() (err error) {
	const few = 16
	if len(b.staged) <= few {
		for _, staged := range b.staged {
			err = errors.Join(err, durable.Sync(staged))
		}
		return err
	}
	dir, err := os.Open(b.dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}

func (b *batch) commit() error {
	if err := b.sync(); err != nil {
		return err
	}
	for digest, staged := range b.staged {
		if err := os.Rename(staged, b.store.path(digest)); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) discard() { os.RemoveAll(b.dir) }

// CacheFile implements workerapi.Builder.
func (s *Service) CacheFile(_ context.Context, file workerapi.CacheFile) (io.ReadCloser, error) {
	cache, err := s.scope(file.Scope)
	if err != nil || !file.Digest.Valid() {
		return nil, cmp.Or(err, invalid("%.100q is not a digest", file.Digest))
	}
	content, err := os.Open(cache.content().path(file.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engine.Errorf(engine.CodeNotFound, "the worker no longer has the cache's file %s: build again", file.Digest)
	}
	return content, err
}
