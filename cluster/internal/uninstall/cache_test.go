package uninstall

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/space/cluster/internal/assets/entry"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, files ...string) {
	t.Helper()
	for _, file := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, file), nil, 0o644))
	}
}

func fill(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{"kernel", "of-a-later-build"} {
		_, err := entry.Store{Dir: dir}.Ensure(t.Context(), entry.Recipe{Key: entry.NewKey(name), Make: func(entry.Build) error {
			return nil
		}})
		must(t, err)
	}
	write(t, dir, "mirrors.json", "trust/0123456789abcdef.pem")
}

func TestACacheGoesWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	fill(t, dir)
	must(t, ClearCache(t.Context(), dir, nil))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is left: %v", list(dir), err)
	}
}

func TestAFolderOfOtherThingsIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	files := []string{"private/work/diary", "trust/deed.pem", "mirrors.json", "serde-0123456789abcdef/lib", "base-camp/photo"}
	write(t, dir, files...)
	must(t, ClearCache(t.Context(), dir, nil))
	for _, file := range files {
		_, err := os.Stat(filepath.Join(dir, file))
		must(t, err)
	}
}

func TestOnlyTheCacheGoesFromASharedFolder(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	fill(t, dir)
	write(t, dir, "notes", "serde-0123456789abcdef/lib")
	write(t, elsewhere, "kept")
	must(t, os.Symlink(elsewhere, filepath.Join(dir, "qemu-0123456789abcdef")))
	must(t, ClearCache(t.Context(), dir, nil))
	if want := []string{"notes", "qemu-0123456789abcdef", "serde-0123456789abcdef"}; !slices.Equal(Others(dir), want) ||
		len(list(dir)) != 3 || len(list(elsewhere)) != 1 {
		t.Errorf("%v is left, and %v behind the link; want %v", list(dir), list(elsewhere), want)
	}
}

func TestClearingWaitsForABuild(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	fill(t, dir)
	before := list(dir)
	_, err := entry.Store{Dir: dir}.Ensure(t.Context(), entry.Recipe{Key: entry.NewKey("qemu"), Make: func(entry.Build) error {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		if err := ClearCache(ctx, dir, giveUp); !errors.Is(err, context.Canceled) || !slices.Equal(list(dir), before) {
			t.Errorf("%v is left of %v: %v", list(dir), before, err)
		}
		return nil
	}})
	must(t, err)
}

func TestABuildWaitsForAClearingAndStartsAfresh(t *testing.T) {
	store, key := entry.Store{Dir: filepath.Join(t.TempDir(), "cache")}, entry.NewKey("qemu")
	fill(t, store.Dir)
	unlock, err := store.Exclude(t.Context(), nil)
	must(t, err)
	_, err = store.Ensure(t.Context(), entry.Recipe{Key: key, Make: func(entry.Build) error { return nil }, Waiting: func() {
		must(t, os.RemoveAll(store.Dir))
		unlock()
	}})
	if want := []string{"private", string(key)}; err != nil || !slices.Equal(list(store.Dir), want) {
		t.Errorf("the cache has %v, want %v: %v", list(store.Dir), want, err)
	}
}
