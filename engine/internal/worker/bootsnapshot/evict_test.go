package bootsnapshot

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

type fixture struct {
	*Store
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	s := &Store{dir: t.TempDir(), templatesDir: t.TempDir(), users: map[string]int{}}
	s.current.Store(&environment{fingerprint: "fit"})
	return fixture{s, t}
}

// add stores a release's image, and a boot snapshot of it with that much memory.
func (s fixture) add(release string, memoryMiB int, unused time.Duration) Key {
	key := Key{Template: engine.Digest("sha256:" + strings.Repeat(release, 64)), Resources: engine.Resources{MemoryMiB: memoryMiB}}
	dir, image, used := s.bootSnapshotDir(key), s.templateDir(key.Template), time.Now().Add(-unused)
	err := errors.Join(
		os.Mkdir(dir, 0o700), os.MkdirAll(image, 0o700), os.WriteFile(filepath.Join(dir, memoryFile), []byte("memory"), 0o600),
		durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat, key), os.Chtimes(dir, used, used), os.Chtimes(image, used, used))
	if err != nil {
		s.t.Fatal(err)
	}
	return key
}

func (s fixture) expect(err error, what string, stored []Stored, releases string) {
	s.t.Helper()
	var got []byte
	for _, one := range stored {
		got = append(got, one.Release.Hex()[0])
	}
	if slices.Sort(got); err != nil || string(got) != releases {
		s.t.Errorf("%s: kept %q, want %q; error %v", what, got, releases, err)
	}
}

func TestEvictionSparesWhatIsNeeded(t *testing.T) {
	s := newFixture(t)
	s.add("0", 1, 2*maxIdle)
	wanted, restoring, running := []Key{s.add("a", 1, 2*maxIdle)}, s.add("b", 1, 2*maxIdle), s.add("c", 1, 2*maxIdle)
	s.add("d", 1, 2*time.Hour)
	s.add("e", 1, time.Hour)
	s.add("f", 1, time.Second)
	restored := s.use(s.bootSnapshotDir(restoring))
	if err := os.Link(filepath.Join(s.bootSnapshotDir(running), memoryFile), filepath.Join(t.TempDir(), baseFile)); err != nil {
		t.Fatal(err)
	}

	s.expect(s.Evict(wanted, false), "boot snapshots after a week", s.BootSnapshots(), "abcdef")
	s.expect(nil, "images after a week", s.Images(), "abcdef")
	restored()
	for _, kept := range []string{"abcef", "abcf", "abcf"} {
		s.expect(s.Evict(wanted, true), "boot snapshots on a low disk", s.BootSnapshots(), kept)
		s.expect(nil, "images on a low disk", s.Images(), kept)
	}
	_, err := s.DropUnused(wanted)
	s.expect(err, "boot snapshots after a prune", s.BootSnapshots(), "ac")
}

func TestTheOldestOfTooManyBootSnapshotsGo(t *testing.T) {
	s := newFixture(t)
	for size := range keptBootSnapshots {
		s.add("a", size, time.Hour)
	}
	s.add("b", 1, 2*time.Hour)
	s.expect(s.Evict(nil, false), "boot snapshots", s.BootSnapshots(), strings.Repeat("a", keptBootSnapshots))
}
