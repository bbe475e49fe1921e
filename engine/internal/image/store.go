package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

// store is a folder of blobs, named by digest, and of the digests that tags last had. Any file may be removed at any
// time. Nothing is synced, since everything is checked when it is used.
type store struct {
	dir string
	// prefix starts the name of each file.
	prefix string
}

func (s store) blobPath(digest engine.Digest) string {
	return filepath.Join(s.dir, s.prefix+digest.Hex())
}

func (s store) tagPath(tag string) string {
	return filepath.Join(s.dir, s.prefix+"tag-"+engine.DigestOf([]byte(tag)).Hex())
}

func touch(path string) {
	_ = os.Chtimes(path, time.Time{}, time.Now()) // at worst it is evicted early
}

// has reports whether the blob exists and matches its digest. It removes one that does not match.
func (s store) has(ctx context.Context, digest engine.Digest) bool {
	file, err := os.Open(s.blobPath(digest))
	if err != nil {
		return false
	}
	defer file.Close()
	touch(file.Name())
	found, _ := digestOfStream(ctx, file)
	if found != digest && ctx.Err() == nil {
		os.Remove(file.Name())
	}
	return found == digest
}

// resume stores a blob, whose start is left from an earlier download that broke off. write adds the rest.
func (s store) resume(blob descriptor, write func(file io.Writer, held int64) error) error {
	var held int64
	partial := s.blobPath(blob.Digest) + partialSuffix
	err := s.put(blob.Digest, func(file io.Writer) error {
		if start, err := os.Open(partial); err == nil {
			defer start.Close()
			os.Remove(partial)
			if held, err = io.Copy(file, io.LimitReader(start, blob.Size)); err != nil {
				return err
			}
		}
		return write(file, held)
	})
	if held > 0 && errors.Is(err, errMismatch) {
		return s.put(blob.Digest, func(file io.Writer) error { return write(file, 0) })
	}
	return err
}

const partialSuffix = ".partial"

// put keeps what write writes, if that has the digest. The file has no name until then, so a crash leaves nothing.
func (s store) put(digest engine.Digest, write func(io.Writer) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		if size, _ := file.Seek(0, io.SeekCurrent); size > 0 && !errors.Is(err, unix.ENOSPC) {
			_ = durable.Link(file, s.blobPath(digest)+partialSuffix) // without it, the next download starts over
		}
		return err
	}
	if engine.DigestFromSum(sum.Sum(nil)) != digest {
		return errMismatch
	}
	if err := durable.Link(file, s.blobPath(digest)); !errors.Is(err, fs.ErrExist) { // another build may have been faster
		return err
	}
	return nil
}

func (s store) document(ctx context.Context, digest engine.Digest) (content []byte, found bool) {
	if info, err := os.Stat(s.blobPath(digest)); err != nil || info.Size() > maxDocumentBytes || !s.has(ctx, digest) {
		return nil, false
	}
	content, err := os.ReadFile(s.blobPath(digest))
	return content, err == nil
}

func (s store) putDocument(ctx context.Context, digest engine.Digest, content []byte) error {
	if engine.DigestOf(content) == digest && s.has(ctx, digest) {
		return nil
	}
	return s.put(digest, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// lookUpTag returns the digest that a tag last had, if it is known.
func (s store) lookUpTag(tag string) (digest engine.Digest, found bool) {
	content, _ := os.ReadFile(s.tagPath(tag)) // a missing or half-written file is no digest
	touch(s.tagPath(tag))
	return engine.Digest(content), engine.Digest(content).Valid()
}

func (s store) saveTag(tag string, digest engine.Digest) error {
	return os.WriteFile(s.tagPath(tag), []byte(digest), 0o600)
}
