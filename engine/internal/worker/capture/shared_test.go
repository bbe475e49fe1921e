package capture

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/internal/workerapi"
)

func TestCapturesMoveAndTheirBaseMovesOnce(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	here, there := r.newStore(t), r.newStore(t)
	originals := []string{r.sealed(t, r.bootSnapshot), r.sealed(t, r.bootSnapshot), r.sealed(t, r.bootSnapshot), r.sealed(t, "")}
	var fetched []string
	var moves errgroup.Group
	for _, original := range originals {
		dir := r.newDir(t)
		fetched = append(fetched, dir)
		moves.Go(func() error {
			shared, err := here.Share(ctx, original, filepath.Base(original), 7)
			if err != nil {
				return err
			}
			return there.Fetch(ctx, shared, dir)
		})
	}
	must(t, moves.Wait())
	for i, dir := range fetched {
		must(t, verify(t, dir))
		expectEqual(t, originals[i], dir, everything...)
	}
	if used := disk.Usage(fetched...); used > 3<<20 {
		t.Errorf("they take %d bytes, so they do not share their template and base of 1 MiB each", used)
	}

	// One of them runs there, and moves back.
	c, err := Open(fetched[0])
	must(t, err)
	next, back := r.sealed(t, c.BaseMemory), r.newDir(t)
	shared, err := there.Share(ctx, next, "next", 8)
	must(t, err)
	must(t, here.Fetch(ctx, shared, back), verify(t, back))
	expectEqual(t, next, back, everything...)
	if puts, gets := r.blobs.basePuts.Load(), r.blobs.baseGets.Load(); puts != 1 || gets != 1 {
		t.Errorf("the base was put %d times, and fetched %d", puts, gets)
	}

	must(t, r.blobs.DeletePrefix(ctx, blob.BasePrefix(release.Digest)))
	shared, err = there.Share(ctx, next, "next", 9)
	must(t, err)
	far := r.newDir(t)
	must(t, r.newStore(t).Fetch(ctx, shared, far), verify(t, far))

	for _, dir := range append(fetched, next) {
		if bases, _ := os.ReadDir(there.BasesDir); len(bases) != 1 {
			t.Fatalf("while a capture links it, the bases are %v", bases)
		}
		must(t, os.RemoveAll(dir), there.DropUnusedBases())
	}
	if bases, _ := os.ReadDir(there.BasesDir); len(bases) != 0 {
		t.Errorf("at the end, the bases are %v", bases)
	}
}

func TestDisksArriveWhenTheRestIsDamaged(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	original := r.sealed(t, r.bootSnapshot)
	share := func() (workerapi.Shared, delta.PartStore, manifest) {
		shared, err := r.newStore(t).Share(ctx, original, "owner", 1)
		must(t, err)
		parts := delta.PartStore{Blobs: r.blobs, Prefix: blob.Prefix(shared.Prefix)}
		m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, shared.Digest)
		must(t, err)
		return shared, parts, m
	}
	shared, parts, m := share()
	for _, part := range []struct {
		name  string
		key   blob.Key
		fatal bool
	}{
		{"memory", parts.Key(m.Memory.Runs.Digest), false}, {"state", parts.Key(m.State.Runs.Digest), false},
		{"host state", parts.Key(m.HostState.Digest), false}, {"base", blob.BasePrefix(release.Digest).Key(m.Base.Runs.Digest.Hex()), false},
		{"disk", parts.Key(m.Disk.Runs.Digest), true}, {"drive", parts.Key(m.Drives[0].Runs.Digest), true}, {"manifest", parts.Key(shared.Digest), true},
	} {
		if again, _, _ := share(); again != shared { // which also mends the last damage
			t.Fatalf("sharing again gave %v, and not %v", again, shared)
		}
		must(t, disktest.Flip(filepath.Join(string(r.blobs.Folder), string(part.key)), 40))
		dir := r.newDir(t)
		err := r.newStore(t).Fetch(ctx, shared, dir)
		if !part.fatal {
			must(t, err)
			expectEqual(t, original, dir, disks...)
			err = verify(t, dir)
		}
		if !errors.Is(err, ErrCorrupt) {
			t.Errorf("with a damaged %s: %v", part.name, err)
		}
	}

	for name, edit := range map[string]func(*manifest){
		"a path that leaves the folder": func(m *manifest) { m.Capture.Seal.HostState[1].Path = "../../names" },
		"an absolute path":              func(m *manifest) { m.Capture.Seal.HostState[1].Path = filepath.Join(r.pool, "names") },
		"an endless host state":         func(m *manifest) { m.Capture.Seal.HostState[1].Size = 1 << 60 },
		"an endless disk":               func(m *manifest) { m.Disk.Size = 1 << 60 },
		"a path for a digest":           func(m *manifest) { m.Disk.Runs.Digest = "../other" },
		"too few drives":                func(m *manifest) { m.Drives = nil },
		"no seal":                       func(m *manifest) { m.Capture.Seal = nil },
	} {
		shared, parts, m := share()
		edit(&m)
		var err error
		shared.Digest, err = delta.PutManifest(ctx, parts, manifestFormat, m)
		must(t, err)
		if err := r.newStore(t).Fetch(ctx, shared, r.newDir(t)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("a manifest with %s: %v", name, err)
		}
	}
}
