package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/lib/durable"
)

func must(t rapid.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, length int64) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it never fails
	return data
}

func read(t rapid.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func newPartStore(t *testing.T) PartStore {
	return PartStore{Blobs: blob.Folder(t.TempDir()), Prefix: "parts/"}
}

// scribble leaves a file with every kind of extent: written, pending, unwritten, inline and none.
func scribble(t *rapid.T, path string) {
	near := rapid.Custom(func(t *rapid.T) int64 {
		unit := rapid.SampledFrom([]int64{blockBytes, 128 << 10, chunkBytes / 2}).Draw(t, "unit")
		return max(0, unit*rapid.Int64Range(0, 3).Draw(t, "units")+rapid.SampledFrom([]int64{0, 0, -1, 1, 700}).Draw(t, "bytes"))
	})
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	must(t, err)
	defer file.Close()
	for range rapid.IntRange(0, 6).Draw(t, "edits") {
		offset, length := near.Draw(t, "offset"), max(1, near.Draw(t, "length"))
		switch rapid.SampledFrom([]string{"noise", "noise", "text", "zeros", "punch", "reserve", "resize", "sync"}).Draw(t, "edit") {
		case "noise":
			_, err = file.WriteAt(noise(rapid.Byte().Draw(t, "seed"), length), offset)
		case "text":
			_, err = file.WriteAt(bytes.Repeat([]byte{rapid.ByteRange('a', 'c').Draw(t, "letter")}, int(length)), offset)
		case "zeros":
			_, err = file.WriteAt(make([]byte, length), offset)
		case "punch":
			err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
		case "reserve":
			err = unix.Fallocate(int(file.Fd()), 0, offset, length)
		case "resize":
			err = file.Truncate(offset)
		case "sync":
			err = file.Sync()
		}
		must(t, err)
	}
}

type checksums struct {
	sum Sum
	crc CRC
}

func checksumsOf(ctx context.Context, t *rapid.T, pair Pair) checksums {
	sum, sumErr := pair.Sum(ctx)
	crc, err := pair.CRC(ctx)
	if must(t, sumErr, err); sum.Bytes != crc.Bytes {
		t.Fatalf("the checksums count %d and %d bytes", sum.Bytes, crc.Bytes)
	}
	return checksums{sum, crc}
}

func TestAnUpdatedSumEqualsAFreshOne(t *testing.T) {
	must(t, flag.Set("rapid.checks", "30"))
	ctx, pool := t.Context(), disktest.Pool(t)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(pool, "")
		must(t, err)
		base, size := filepath.Join(dir, "base"), rapid.Int64Range(chunkBytes, 2*chunkBytes).Draw(t, "size")
		scribble(t, base)
		must(t, os.Truncate(base, size))
		files, sums := []string{base}, []Sum{{}}
		for i := range rapid.IntRange(1, 4).Draw(t, "files") {
			// The earlier file is not always the one that this was cloned from.
			anyFile := rapid.IntRange(0, i)
			pair, earlier := Pair{File: filepath.Join(dir, strconv.Itoa(i)), Base: base}, anyFile.Draw(t, "earlier")
			must(t, disk.Clone(files[anyFile.Draw(t, "parent")], pair.File))
			scribble(t, pair.File)
			must(t, os.Truncate(pair.File, size))
			updated, err := pair.UpdateSum(ctx, files[earlier], sums[earlier])
			if fresh := checksumsOf(ctx, t, pair).sum; err != nil || updated != fresh {
				t.Fatalf("the updated sum is %v (%v), and a fresh one %v", updated, err, fresh)
			}
			files, sums = append(files, pair.File), append(sums, updated)
		}
	})
}

func TestAnyDifferenceSurvivesTheStore(t *testing.T) {
	must(t, flag.Set("rapid.checks", "80"))
	ctx, pool, elsewhere, parts := t.Context(), disktest.Pool(t), t.TempDir(), newPartStore(t)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(pool, "")
		must(t, err)
		if rapid.Bool().Draw(t, "compressed") {
			_ = unix.Setxattr(dir, "btrfs.compression", []byte("zstd"), 0) // only btrfs has it
		}
		pair := Pair{File: filepath.Join(dir, "file")}
		if rapid.IntRange(0, 4).Draw(t, "has a base") > 0 {
			pair.Base = filepath.Join(dir, "base")
			scribble(t, pair.Base)
			must(t, disk.Clone(pair.Base, pair.File))
		}
		scribble(t, pair.File)
		sum := checksumsOf(ctx, t, pair)

		image, err := parts.PutImage(ctx, dir, pair)
		fetched := Pair{File: filepath.Join(dir, "fetched"), Base: pair.Base}
		must(t, err, parts.GetImage(ctx, image, fetched))
		if !bytes.Equal(read(t, fetched.File), read(t, pair.File)) {
			t.Fatal("the file came back changed")
		}
		unshared := Pair{File: filepath.Join(elsewhere, "copy"), Base: pair.Base}
		must(t, os.WriteFile(unshared.File, read(t, pair.File), 0o600))
		for _, equal := range []Pair{fetched, unshared} {
			if got := checksumsOf(ctx, t, equal); got != sum {
				t.Fatalf("%s has the sum %v, and the original %v", equal.File, got, sum)
			}
		}
		if image.Size > 0 {
			must(t, disktest.Flip(pair.File, rapid.Int64Range(0, image.Size-1).Draw(t, "flipped")))
			if got := checksumsOf(ctx, t, pair); got.sum == sum.sum || got.crc == sum.crc {
				t.Fatalf("a changed byte left the sum at %v", got)
			}
		}
	})
}

func TestSharedBlocksAreNotLookedAt(t *testing.T) {
	const size, pieces = 4 << 30, 300 // more extents than one call of the kernel maps
	pool := disktest.Pool(t)
	pair := Pair{File: filepath.Join(pool, "file"), Base: filepath.Join(pool, "base")}
	must(t, disktest.Write(pair.Base, 0, nil), os.Truncate(pair.Base, size)) // first, or XFS would reserve blocks behind each piece
	for i := range int64(pieces) {
		must(t, disktest.Write(pair.Base, i*8<<20, noise(1, 4*blockBytes)))
	}
	const last = (pieces - 1) * 8 << 20
	must(t, disk.Clone(pair.Base, pair.File),
		disktest.Write(pair.File, last+blockBytes, noise(2, blockBytes)), disktest.Write(pair.File, size-blockBytes, noise(3, blockBytes)))
	must(t, pair.open(func(c *comparison) error {
		want := []span{{last + blockBytes, last + 2*blockBytes, rewritten}, {size - blockBytes, size, rewritten}}
		if got := slices.Collect(spans(c.file, c.base, c.size)); !slices.Equal(got, want) {
			t.Errorf("it would read %v, and not %v", got, want)
		}
		return nil
	}))
	if own, err := pair.Estimate(t.Context()); err != nil || own != 2*blockBytes {
		t.Errorf("the estimate is %d, %v", own, err)
	}
}

func TestBytesAreComparedWithoutAMap(t *testing.T) {
	inMemory := func(data []byte) string {
		fd, err := unix.MemfdCreate("unmapped", 0)
		must(t, err)
		file := os.NewFile(uintptr(fd), "unmapped")
		t.Cleanup(func() { file.Close() })
		_, err = file.Write(data)
		must(t, err)
		return filepath.Join("/proc/self/fd", strconv.Itoa(fd))
	}
	base := noise(1, 3*chunkBytes)
	changed := slices.Clone(base)
	changed[chunkBytes+5]++
	if own, err := (Pair{File: inMemory(changed), Base: inMemory(base)}).Estimate(t.Context()); err != nil || own != blockBytes {
		t.Errorf("the estimate is %d, %v", own, err)
	}
}

func TestDamageIsToldFromAPassingFailure(t *testing.T) {
	must(t, flag.Set("rapid.checks", "60"))
	ctx, dir, parts := t.Context(), t.TempDir(), newPartStore(t)
	original, target := Pair{File: filepath.Join(dir, "file")}, Pair{File: filepath.Join(dir, "fetched")}
	must(t, disktest.Write(original.File, 0, noise(1, 200<<10)), disktest.Write(original.File, 2<<20, bytes.Repeat([]byte("text"), 1<<18)))
	image, err := parts.PutImage(ctx, dir, original)
	must(t, err)
	object := filepath.Join(string(parts.Blobs.(blob.Folder)), string(parts.Key(image.Runs.Digest)))
	whole := read(t, object)
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.WriteFile(object, whole, 0o600))
		at, from, want := rapid.Int64Range(0, image.Runs.Size-1).Draw(t, "at"), parts, ErrDamaged
		if rapid.Bool().Draw(t, "from the end") {
			at = image.Runs.Size - 1 - at
		}
		switch rapid.SampledFrom([]string{"flip", "cut", "extend", "remove", "disconnect"}).Draw(t, "harm") {
		case "flip":
			must(t, disktest.Flip(object, at))
		case "cut":
			must(t, os.Truncate(object, at))
		case "extend":
			must(t, os.Truncate(object, image.Runs.Size+at+1))
		case "remove":
			must(t, os.Remove(object))
		case "disconnect":
			from.Blobs, want = cutOff{parts.Blobs, whole[:at]}, io.ErrUnexpectedEOF
		}
		if err := from.GetImage(ctx, image, target); !errors.Is(err, want) || errors.Is(err, ErrDamaged) != errors.Is(want, ErrDamaged) {
			t.Fatalf("got %v, and not %v", err, want)
		}
		if _, err := os.Stat(target.File); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a file was left: %v", err)
		}
	})
}

// cutOff is a store whose connection ends after some bytes.
type cutOff struct {
	blob.Store
	sent []byte
}

func (c cutOff) Get(context.Context, blob.Key) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(bytes.NewReader(c.sent), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
}

func TestWhatComesFromTheStoreIsBounded(t *testing.T) {
	const size = 4 * chunkBytes
	ctx, dir, parts := t.Context(), t.TempDir(), newPartStore(t)
	target := Pair{File: filepath.Join(dir, "fetched")}
	for name, runs := range map[string][]header{
		"past the end":   {{Offset: size - 1, Length: 2, Hole: true}},
		"overflowing":    {{Offset: 1<<64 - 1, Length: 2, Hole: true}},
		"out of order":   {{Offset: 8, Length: 2, Hole: true}, {Offset: 9, Length: 2, Hole: true}},
		"empty":          {{}},
		"too long":       {{Length: chunkBytes + 1}},
		"without a body": {{Length: 1}},
	} {
		part, err := parts.Put(ctx, dir, func(stream io.Writer) error { return binary.Write(stream, binary.BigEndian, runs) })
		must(t, err)
		if err := parts.GetImage(ctx, Image{Runs: part, Size: size}, target); !errors.Is(err, ErrDamaged) {
			t.Errorf("a run that is %s: %v", name, err)
		}
	}

	var greedy bytes.Buffer
	encoder, err := zstd.NewWriter(&greedy, zstd.WithWindowSize(4*windowBytes))
	must(t, err)
	_, err = encoder.Write(make([]byte, 2*windowBytes))
	must(t, err, encoder.Close())
	part := Part{Digest: engine.DigestOf(greedy.Bytes()), Size: int64(greedy.Len())}
	must(t, parts.Blobs.Put(ctx, parts.Key(part.Digest), &greedy, part.Size))
	if err := parts.Get(ctx, part, func(content io.Reader) error { _, err := io.Copy(io.Discard, content); return err }); !errors.Is(err, ErrDamaged) {
		t.Errorf("a stream with a large window: %v", err)
	}

	digest, err := PutManifest(ctx, parts, 2, "later")
	must(t, err)
	if _, err := GetManifest[int](ctx, parts, 1, digest); !errors.As(err, new(*durable.NewerFormatError)) {
		t.Errorf("a newer manifest: %v", err)
	}
}
