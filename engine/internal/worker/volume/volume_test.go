package volume

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/internal/workerapi"
)

// markAt is a free block of the smallest volume.
const markAt = 60 << 20

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, blobs blob.Store) *Store {
	store, err := Open(t.TempDir(), blobs)
	must(t, err)
	return store
}

// expect ensures the volume, and checks its mark.
func expect(t *testing.T, store *Store, spec workerapi.VolumeSpec, mark string) string {
	t.Helper()
	image, err := store.Ensure(t.Context(), spec)
	must(t, err)
	file, err := os.Open(image)
	must(t, err)
	defer file.Close()
	got := make([]byte, 16)
	_, err = file.ReadAt(got, markAt)
	must(t, err)
	if got = bytes.TrimRight(got, "\x00"); string(got) != mark {
		t.Errorf("the volume holds %q, and not %q", got, mark)
	}
	return image
}

func TestAVolumeIsMadeOnceAndKept(t *testing.T) {
	store, spec := newStore(t, nil), workerapi.VolumeSpec{ID: engine.NewVolumeID(), SizeMiB: engine.MinVolumeMiB}
	if _, err := store.Ensure(t.Context(), spec); engine.CodeOf(err) != engine.CodeNotFound {
		t.Errorf("one that is neither fresh nor here: %v", err)
	}
	spec.Fresh = true
	image := expect(t, store, spec, "")
	if output, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", image).CombinedOutput(); err != nil {
		t.Errorf("it is not a clean filesystem: %v: %s", err, output)
	}
	must(t, disktest.Write(image, markAt, []byte("one")))
	expect(t, store, spec, "one")

	drive := filepath.Join(t.TempDir(), "drive")
	must(t, disktest.Write(drive, markAt+16, []byte{0}), store.Replace(spec.ID, drive), store.Replace(spec.ID, drive))
	must(t, disktest.Write(drive, markAt, []byte("two")))
	store, err := Open(store.dir, nil)
	must(t, err)
	expect(t, store, spec, "two")

	if err := store.Delete(""); err == nil || !slices.Equal(store.List(), []engine.VolumeID{spec.ID}) {
		t.Errorf("after deleting an empty id: %v, and the volumes are %v", err, store.List())
	}
	must(t, store.Delete(spec.ID), store.Delete(spec.ID))
	if left, _ := os.ReadDir(store.dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAVolumeMovesWithoutLosingWrites(t *testing.T) {
	ctx, blobs, id := t.Context(), blob.Folder(t.TempDir()), engine.NewVolumeID()
	here, there := newStore(t, blobs), newStore(t, blobs)
	writeAndShare := func(store *Store, image, mark string) workerapi.VolumeSpec {
		must(t, disktest.Write(image, markAt, []byte(mark)))
		shared, err := store.Share(ctx, id)
		must(t, err)
		return workerapi.VolumeSpec{ID: id, Shared: &shared}
	}
	first := writeAndShare(here, expect(t, here, workerapi.VolumeSpec{ID: id, SizeMiB: engine.MinVolumeMiB, Fresh: true}, ""), "one")
	must(t, disktest.Write(expect(t, there, first, "one"), markAt, []byte("two")))
	second := writeAndShare(there, expect(t, there, first, "two"), "six")

	keys, err := blobs.List(ctx, blob.VolumePrefix(id))
	if err != nil || len(keys) != 2 {
		t.Fatalf("the store holds %v, %v, and not one manifest and its image", keys, err)
	}
	for _, key := range keys {
		object := filepath.Join(string(blobs), string(key))
		must(t, disktest.Flip(object, 40))
		if _, err := here.Ensure(ctx, second); !errors.Is(err, delta.ErrDamaged) {
			t.Errorf("fetching a damaged one: %v", err)
		}
		expect(t, here, workerapi.VolumeSpec{ID: id}, "one")
		must(t, disktest.Flip(object, 40))
	}
	expect(t, here, second, "six")
}
