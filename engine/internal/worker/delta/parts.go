package delta

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
)

// ErrDamaged marks stored content that is missing or wrong, so that trying again will not help.
var ErrDamaged = errors.New("saved data is damaged")

// windowBytes bounds the memory of both encoder and decoder.
const windowBytes = 4 << 20

// Part identifies a zstd stream in the blob store, by its compressed bytes.
type Part struct {
	Digest engine.Digest `json:"digest"`
	Size   int64         `json:"size"`
}

// PartStore stores parts under one prefix of the blob store. Each is named by its digest, so an upload never changes an
// earlier one.
type PartStore struct {
	Blobs  blob.Store
	Prefix blob.Prefix
}

// Key is where the object with that digest is kept.
func (d PartStore) Key(digest engine.Digest) blob.Key { return d.Prefix.Key(digest.Hex()) }

// Put compresses and stores the output of write. The store needs the size first, so the data is spooled to an unnamed
// file in spoolDir.
func (d PartStore) Put(ctx context.Context, spoolDir string, write func(io.Writer) error) (Part, error) {
	spool, err := os.OpenFile(spoolDir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return Part{}, err
	}
	defer spool.Close()
	sum := sha256.New()
	encoder, err := zstd.NewWriter(io.MultiWriter(spool, sum),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(windowBytes), zstd.WithEncoderConcurrency(2))
	if err != nil {
		return Part{}, err
	}
	if err := errors.Join(write(encoder), encoder.Close()); err != nil {
		return Part{}, err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return Part{}, err
	}
	part := Part{Digest: engine.DigestFromSum(sum.Sum(nil)), Size: size}
	return part, d.Blobs.Put(ctx, d.Key(part.Digest), io.NewSectionReader(spool, 0, size), size)
}

// Get passes a part's content to read, which must consume all of it. What read produces is valid only if Get succeeds.
// The error is ErrDamaged only if the store sent a complete answer.
func (d PartStore) Get(ctx context.Context, part Part, read func(io.Reader) error) error {
	return d.open(ctx, part.Digest, func(object io.Reader) error {
		verified := bufio.NewReaderSize(blob.Verified(object, part.Digest, part.Size), 256<<10)
		decoder, err := zstd.NewReader(verified,
			zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderMaxMemory(windowBytes), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer decoder.Close()
		content := &source{ctx: ctx, reader: decoder}
		if err = read(content); err == nil {
			if extra, _ := io.CopyN(io.Discard, content, 1); extra > 0 { // the digest is checked at the end
				return fmt.Errorf("%w: it holds more than its manifest states", ErrDamaged)
			}
		}
		if content.failure != nil {
			return fmt.Errorf("%w: %v", ErrDamaged, content.failure) //nolint:errorlint // wrapping would report an invalid request
		}
		return err
	})
}

// Copy copies a part to another prefix. A damaged part is not stored there.
func (d PartStore) Copy(ctx context.Context, part Part, to PartStore) error {
	return d.open(ctx, part.Digest, func(object io.Reader) error {
		content := &source{ctx: ctx, reader: blob.Verified(object, part.Digest, part.Size)}
		err := to.Blobs.Put(ctx, to.Key(part.Digest), content, part.Size)
		if content.failure != nil {
			return fmt.Errorf("%w: it does not match its digest", ErrDamaged)
		}
		return err
	})
}

func (d PartStore) open(ctx context.Context, digest engine.Digest, read func(io.Reader) error) error {
	if err := d.Prefix.Validate(); err != nil {
		return err
	}
	if !digest.Valid() {
		return fmt.Errorf("%w: %.100q is not a digest", ErrDamaged, digest)
	}
	content, err := d.Blobs.Get(ctx, d.Key(digest))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: it is missing", ErrDamaged)
	} else if err == nil {
		defer content.Close()
		object := &source{ctx: ctx, reader: content}
		if err = read(object); object.failure != nil {
			err = object.failure
		} else if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
	}
	if errors.Is(err, blob.ErrDamaged) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return fmt.Errorf("read %s from the shared store: %w", d.Key(digest), err)
	}
	return nil
}

// source records its reader's first error, which the readers above it would wrap or hide.
type source struct {
	ctx     context.Context
	reader  io.Reader
	failure error
}

func (s *source) Read(buffer []byte) (n int, err error) {
	if err = s.ctx.Err(); err == nil {
		n, err = s.reader.Read(buffer)
	}
	if err != nil && !errors.Is(err, io.EOF) && s.failure == nil {
		s.failure = err
	}
	return n, err
}

// Image is a file in the blob store, as its difference from a base.
type Image struct {
	Runs Part `json:"runs,omitzero"`
	// Layers, if there are any, are in place of Runs. Each is a difference from the result of those before it.
	Layers []Part `json:"layers,omitempty"`
	// Size is that of the whole file.
	Size int64 `json:"size"`
}

// Object is something in the blob store. The Size of a manifest is not known, and is zero.
type Object struct {
	Key  blob.Key
	Size int64
}

// Objects lists what the images consist of.
func (d PartStore) Objects(images ...Image) (objects []Object) {
	for _, image := range images {
		store, parts := d.partsOf(image)
		for _, part := range parts {
			objects = append(objects, Object{store.Key(part.Digest), part.Size})
		}
	}
	return objects
}

func (d PartStore) partsOf(image Image) (PartStore, []Part) {
	if len(image.Layers) > 0 {
		return d.layers(), image.Layers
	}
	return d, []Part{image.Runs}
}

// CopyImage is Copy for each part of an image.
func (d PartStore) CopyImage(ctx context.Context, image Image, to PartStore) (err error) {
	from, parts := d.partsOf(image)
	to, _ = to.partsOf(image)
	for i := 0; err == nil && i < len(parts); i++ {
		err = from.Copy(ctx, parts[i], to)
	}
	return err
}

// PutImage stores the pair's difference.
func (d PartStore) PutImage(ctx context.Context, spoolDir string, pair Pair) (Image, error) {
	info, err := os.Stat(pair.File)
	if err != nil {
		return Image{}, err
	}
	runs, err := d.Put(ctx, spoolDir, func(stream io.Writer) error { return pair.Encode(ctx, stream) })
	return Image{Runs: runs, Size: info.Size()}, err
}

// GetImage creates the pair's file, which must not exist. It leaves no file on failure, and does not sync.
func (d PartStore) GetImage(ctx context.Context, image Image, pair Pair) error {
	const largest = 4 * engine.MaxDiskMiB << 20
	if image.Size < 0 || image.Size > largest {
		return fmt.Errorf("%w: no image has %d bytes", ErrDamaged, image.Size)
	}
	if len(image.Layers) > 0 {
		return d.getLayers(ctx, image, pair)
	}
	made := false
	err := d.Get(ctx, image.Runs, func(stream io.Reader) error {
		err := pair.Decode(stream, image.Size)
		made = err == nil
		return err
	})
	if err != nil && made {
		return errors.Join(err, os.Remove(pair.File))
	}
	return err
}
