package capture

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk/disktest"
)

// series takes and uploads the snapshots of one machine, which has 1 MiB of memory and of disk of its own.
type series struct {
	*rig
	store    SharedStore
	machine  files
	base     string
	previous *Uploaded
}

const ownBytes = 1 << 20

func newSeries(t *testing.T) *series {
	r := newRig(t)
	s := &series{rig: r, store: r.newStore(t), machine: r.newMachine(t, r.bootSnapshot), base: r.bootSnapshot}
	s.store.Blobs = blob.Encrypted{Store: r.blobs, Secret: blob.NewSecret([]byte("a vault key")).Source}
	must(t, disktest.Write(s.machine.path(memoryFile), ownBytes/2, noise(ownBytes)),
		disktest.Write(s.machine.Disk(), ownBytes/2, noise(ownBytes)))
	s.next(t)
	return s
}

func (s *series) next(t *testing.T) (uploadedBytes int64) {
	dir, before := s.takeOf(t, s.machine, s.base), s.blobs.putBytes.Load()
	sealAsPrevious(t, s.machine, dir)
	shared, err := s.store.ShareSnapshot(t.Context(), dir, engine.NewSnapshotID(), 1, s.previous)
	must(t, err)
	s.previous = &Uploaded{Dir: dir, Shared: shared}
	return s.blobs.putBytes.Load() - before
}

func (s *series) deleteBlobs(t *testing.T, snapshot *Uploaded) {
	must(t, s.store.Blobs.DeletePrefix(t.Context(), blob.Prefix(snapshot.Shared.Prefix)))
}

func (s *series) expectWhole(t *testing.T, snapshot *Uploaded) {
	t.Helper()
	dir := s.newDir(t)
	must(t, s.store.Fetch(t.Context(), snapshot.Shared, dir), verify(t, dir))
	expectEqual(t, snapshot.Dir, dir, everything...)
}

func TestUploadsFollowTheChangeAndSnapshotsStandAlone(t *testing.T) {
	const count = 40 // more than an image has layers
	s, random := newSeries(t), rand.New(rand.NewPCG(1, 1))
	all, large := []*Uploaded{s.previous}, 0
	for range count {
		for _, path := range []string{s.machine.path(memoryFile), s.machine.Disk(), s.machine.Drive(0)} {
			data := [][]byte{nil, noise(page), noise(3 * page), make([]byte, 2*page)}[random.IntN(4)]
			must(t, disktest.Write(path, page*random.Int64N(memoryBytes/page-3), data))
		}
		if s.next(t) > ownBytes/2 {
			large++
		}
		all = append(all, s.previous)
	}
	if large > 2 {
		t.Errorf("%d of %d uploads were large, and not one each for the memory and the disk", large, count)
	}
	for _, i := range random.Perm(len(all)) {
		s.expectWhole(t, all[i])
		s.deleteBlobs(t, all[i])
	}
	if left, err := s.blobs.List(t.Context(), "captures/"); err != nil || len(left) > 0 {
		t.Errorf("%v is left, %v", left, err)
	}
}

func TestASnapshotIsUploadedWholeIfThePreviousIsOfNoUse(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *series){
		"it is deleted from the store": func(t *testing.T, s *series) { s.deleteBlobs(t, s.previous) },
		"it is being deleted": func(t *testing.T, s *series) {
			must(t, s.store.Blobs.DeletePrefix(t.Context(), blob.Prefix(s.previous.Shared.Prefix).Layers()))
		},
		"this worker lacks it": func(t *testing.T, s *series) { must(t, os.RemoveAll(s.previous.Dir)) },
		"it has no layers": func(t *testing.T, s *series) {
			var err error
			s.previous.Shared, err = s.store.Share(t.Context(), s.previous.Dir, "older", 1)
			must(t, err)
		},
		"the sandbox was booted since": func(_ *testing.T, s *series) { s.base = "" },
		"its disk has grown":           func(t *testing.T, s *series) { must(t, os.Truncate(s.machine.Disk(), 8<<20)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t)
			change(t, s)
			if uploaded := s.next(t); uploaded < ownBytes {
				t.Errorf("only %d bytes were uploaded", uploaded)
			}
			s.expectWhole(t, s.previous)
		})
	}
}

func TestDamageToAnyLayerIsFound(t *testing.T) {
	s := newSeries(t)
	must(t, disktest.Write(s.machine.path(memoryFile), 0, noise(page)))
	s.next(t)
	parts := delta.PartStore{Blobs: s.store.Blobs, Prefix: blob.Prefix(s.previous.Shared.Prefix)}
	m, err := delta.GetManifest[manifest](t.Context(), parts, manifestFormat, s.previous.Shared.Digest)
	if must(t, err); len(m.Memory.Layers) != 2 {
		t.Fatalf("the memory is %+v", m.Memory)
	}
	for _, i := range []int{1, 0} {
		dir := s.newDir(t)
		must(t, parts.Blobs.Delete(t.Context(), parts.Prefix.Layers().Key(m.Memory.Layers[i].Digest.Hex())))
		must(t, s.store.Fetch(t.Context(), s.previous.Shared, dir))
		expectEqual(t, s.previous.Dir, dir, disks...)
		if err := verify(t, dir); !errors.Is(err, ErrCorrupt) {
			t.Errorf("without layer %d: %v", i, err)
		}
	}
}
