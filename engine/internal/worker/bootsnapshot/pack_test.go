package bootsnapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/disk"
)

func must(t rapid.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pack(t rapid.TB, image string) (engine.Rootfs, []byte) {
	rootfs, err := Pack(context.Background(), image, image+".zst")
	packed, readErr := os.ReadFile(image + ".zst")
	must(t, err, readErr)
	return rootfs, packed
}

func describe(packed []byte, imageSize int) engine.Rootfs {
	sum := sha256.Sum256(packed)
	return engine.Rootfs{Digest: engine.DigestFromSum(sum[:]), Size: int64(len(packed)), ImageSize: int64(imageSize)}
}

func TestPackedImagesUnpackToTheSameBytes(t *testing.T) {
	must(t, flag.Set("rapid.checks", "30"))
	parent := t.TempDir()
	plain, err := zstd.NewReader(nil)
	must(t, err)
	defer plain.Close()
	nearChunk := rapid.Custom(func(t *rapid.T) int {
		return max(0, rapid.IntRange(0, 3).Draw(t, "chunks")*chunkBytes+rapid.IntRange(-5000, 5000).Draw(t, "bytes"))
	})
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		must(t, err)
		defer os.RemoveAll(dir)
		want := make([]byte, 1+nearChunk.Draw(t, "size"))
		for _, offset := range rapid.SliceOfN(nearChunk, 0, 3).Draw(t, "islands") {
			island := want[min(offset, len(want)):]
			_, _ = rand.NewChaCha8([32]byte{}).Read(island[:min(len(island), rapid.IntRange(1, 300<<10).Draw(t, "length"))])
		}
		sparse, err := os.Create(filepath.Join(dir, "sparse"))
		must(t, err)
		_, err = disk.WriteSparse(sparse, bytes.NewReader(want))
		must(t, err, sparse.Truncate(int64(len(want))), sparse.Close(), os.WriteFile(filepath.Join(dir, "dense"), want, 0o600))

		rootfs, packed := pack(t, sparse.Name())
		if dense, _ := pack(t, filepath.Join(dir, "dense")); dense != rootfs || rootfs != describe(packed, len(want)) {
			t.Fatalf("with holes it is %v, without %v, and in fact %v", rootfs, dense, describe(packed, len(want)))
		}
		if got, err := plain.DecodeAll(packed, nil); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("a plain decoder reads something else: %v", err)
		}
		must(t, Unpack(bytes.NewReader(packed), rootfs, filepath.Join(dir, "out")))
		if got, err := os.ReadFile(filepath.Join(dir, "out")); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("it unpacks to something else: %v", err)
		}
	})
}

func TestAVastHoleStaysAHole(t *testing.T) {
	const size = 64 << 30
	image := filepath.Join(t.TempDir(), "image")
	must(t, os.WriteFile(image, []byte("start"), 0o600), os.Truncate(image, size))
	rootfs, packed := pack(t, image)
	must(t, Unpack(bytes.NewReader(packed), rootfs, image+".out"))
	info, err := os.Stat(image + ".out")
	must(t, err)
	if used := disk.Usage(image + ".out"); rootfs.Size > 4<<20 || info.Size() != size || used > 1<<20 {
		t.Errorf("packed to %d bytes, and unpacked to %d that take %d", rootfs.Size, info.Size(), used)
	}
}

func TestUnpackTakesAnyZstdAndRefusesDamage(t *testing.T) {
	content := append(bytes.Repeat([]byte("text "), 100_000), make([]byte, 3<<20)...)
	skippable := []byte{0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 'h', 'i'}
	packed := slices.Concat(zstd.EncodeTo(nil, content[:1000]), skippable, zstd.EncodeTo(nil, content[1000:]))
	out := filepath.Join(t.TempDir(), "out")
	must(t, Unpack(bytes.NewReader(packed), describe(packed, len(content)), out))
	if got, _ := os.ReadFile(out); !bytes.Equal(got, content) {
		t.Error("it unpacks to something else")
	}
	short, zeros := packed[:len(packed)-5], bytes.Repeat(zeroFrame, 2)
	for name, c := range map[string]struct {
		packed []byte
		rootfs engine.Rootfs
	}{
		"another digest":      {zeros, engine.Rootfs{Digest: describe(nil, 0).Digest, Size: int64(len(zeros)), ImageSize: 2 * chunkBytes}},
		"a cut transfer":      {zeroFrame, describe(zeros, chunkBytes)},
		"a cut frame":         {short, describe(short, len(content))},
		"more than it states": {packed, describe(packed, len(content)-1)},
		"less than it states": {packed, describe(packed, len(content)+1)},
		"too many zeros":      {zeros, describe(zeros, chunkBytes)},
		"not zstd":            {content, describe(content, len(content))},
	} {
		if err := Unpack(bytes.NewReader(c.packed), c.rootfs, filepath.Join(t.TempDir(), "out")); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
