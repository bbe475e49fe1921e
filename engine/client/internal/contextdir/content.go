package contextdir

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
)

// Hash fills in the digest of every file.
func (d *Dir) Hash(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(max(4, runtime.GOMAXPROCS(0)))
	for i := range d.Entries {
		if entry := &d.Entries[i]; entry.Type == engine.FileRegular && running.Err() == nil {
			group.Go(func() (err error) {
				entry.Digest, err = d.read(running, *entry, io.Discard)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Holding returns one file for each of the digests that the context has.
func (d *Dir) Holding(digests []engine.Digest) (files []engine.ContextEntry) {
	wanted := make(map[engine.Digest]bool, len(digests))
	for _, digest := range digests {
		wanted[digest] = true
	}
	for _, entry := range d.Entries {
		if entry.Type == engine.FileRegular && wanted[entry.Digest] {
			files = append(files, entry)
			delete(wanted, entry.Digest)
		}
	}
	return files
}

// Pack writes a tar of hashed files, each named by its digest. It also copies their bytes alone to meter.
func (d *Dir) Pack(ctx context.Context, w, meter io.Writer, files []engine.ContextEntry) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		if err := archive.WriteHeader(&tar.Header{Name: string(file.Digest), Size: file.Size, Mode: 0o644}); err != nil {
			return err
		}
		digest, err := d.read(ctx, file, io.MultiWriter(archive, meter))
		if err != nil {
			return err
		}
		if digest != file.Digest {
			return changed(file.Path)
		}
	}
	return archive.Close()
}

// read copies a file that is still the size that it was listed with, and returns its digest.
func (d *Dir) read(ctx context.Context, entry engine.ContextEntry, to io.Writer) (engine.Digest, error) {
	file, err := d.root.OpenFile(entry.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a pipe by now
	if errors.Is(err, fs.ErrNotExist) {
		return "", changed(entry.Path)
	}
	if err != nil {
		return "", unreadable(entry.Path, err)
	}
	defer file.Close()
	sum := sha256.New()
	buffer := make([]byte, min(entry.Size+1, 64<<10))
	for left := entry.Size; ctx.Err() == nil; {
		n, err := file.Read(buffer)
		switch left -= int64(n); {
		case errors.Is(err, io.EOF) && left == 0:
			return engine.DigestFromSum(sum.Sum(nil)), nil
		case errors.Is(err, io.EOF) || left < 0:
			return "", changed(entry.Path)
		case err != nil:
			return "", unreadable(entry.Path, err)
		}
		sum.Write(buffer[:n])
		if _, err := to.Write(buffer[:n]); err != nil {
			return "", err
		}
	}
	return "", ctx.Err()
}

func changed(name string) error {
	return fmt.Errorf("%q changed while the build's context was read: build again, or list it in .dockerignore", name)
}
