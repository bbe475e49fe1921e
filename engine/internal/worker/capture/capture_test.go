package capture

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/lib/durable"
)

func TestSealCountsWhatChangedAndACopyStandsAlone(t *testing.T) {
	r := newRig(t)
	dir, copied := r.take(t, r.bootSnapshot), filepath.Join(r.pool, "copy")
	must(t, verify(t, dir))
	seal := func(dir string) {
		if changed, err := Seal(t.Context(), dir); err != nil || changed != 4*page {
			t.Errorf("%d bytes have changed, %v", changed, err)
		}
	}
	seal(dir)
	must(t, Copy(dir, copied))
	seal(copied)
	expectEqual(t, dir, copied, everything...)
	must(t, os.RemoveAll(dir), os.Remove(r.bootSnapshot), verify(t, copied))

	c, err := Open(copied)
	must(t, err)
	if want := (Drive{Volume: "vol_1", Path: "/data", Image: filepath.Join(copied, "drive0")}); c.Drives[0] != want || c.Origin != (files{}).Origin() {
		t.Errorf("it opens as %+v", c)
	}
	seal(r.take(t, c.BaseMemory))
}

func TestCorruptionIsFoundBeforeItRuns(t *testing.T) {
	r := newRig(t)
	flip := func(offset int64) func(string) error {
		return func(path string) error { return disktest.Flip(path, offset) }
	}
	cut := func(path string) error { return os.Truncate(path, 50) }
	for _, harm := range []struct {
		name, file string
		do         func(path string) error
	}{
		{"a changed page", memoryFile, flip(changedAt)}, {"a shared page", memoryFile, flip(0)}, {"a hole", memoryFile, flip(memoryBytes - 1)},
		{"a byte", stateFile, flip(changedAt + 9)},
		{"short", memoryFile, cut}, {"short", stateFile, cut}, {"short", diskFile, cut}, {"short", "drive0", cut},
		{"short", "heritage/processes/log", cut}, {"short", recordFile, cut},
		{"missing", memoryFile, os.Remove}, {"missing", stateFile, os.Remove}, {"missing", baseMemoryFile, os.Remove},
		{"missing", "heritage/names", os.Remove}, {"missing", recordFile, os.Remove},
	} {
		dir := r.sealed(t, r.bootSnapshot)
		must(t, verify(t, dir), harm.do(filepath.Join(dir, harm.file)))
		if err := verify(t, dir); !errors.Is(err, ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s, %s: %v", harm.file, harm.name, err)
		}
	}
}

func TestOnlyHarmToADiskCostsTheDisks(t *testing.T) {
	cut := func(path string) error { return os.Truncate(path, 50) }
	for file, want := range map[string]bool{memoryFile: true, diskFile: false, "drive0": false} {
		for _, harm := range []func(string) error{cut, os.Remove} {
			c := at(t.TempDir(), record{About: About{Drives: []Drive{{Path: "/data"}}}, Sizes: map[string]int64{}})
			for _, name := range c.record.files() {
				c.record.Sizes[name] = page
				must(t, os.WriteFile(c.path(name), noise(page), 0o600))
			}
			must(t, harm(c.path(file)))
			if got := c.HasDisks(); got != want {
				t.Errorf("after harm to its %s, it has its disks: %v", file, got)
			}
		}
	}
}

func TestOpenTellsAMissingOrNewerCaptureFromACorruptOne(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(filepath.Join(dir, "none")); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrCorrupt) {
		t.Errorf("a missing one: %v", err)
	}
	must(t, durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat+1, "later"))
	if _, err := Open(dir); !errors.As(err, new(*durable.NewerFormatError)) || errors.Is(err, ErrCorrupt) {
		t.Errorf("a newer one: %v", err)
	}
}

func TestACaptureBuildsOnThePreviousOneOnlyIfThatIsIntact(t *testing.T) {
	for name, harm := range map[string]func(dir string) error{
		"kept":    func(string) error { return nil },
		"removed": os.RemoveAll,
		"damaged": func(dir string) error { return disktest.Flip(filepath.Join(dir, memoryFile), changedAt) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			m := r.newMachine(t, r.bootSnapshot)
			first := r.takeOf(t, m, r.bootSnapshot)
			sealAsPrevious(t, m, first)
			must(t, harm(first), disktest.Write(m.path(memoryFile), 2*changedAt, noise(page)))

			second := r.takeOf(t, m, r.bootSnapshot)
			_, err := os.Stat(filepath.Join(second, previousMemoryFile))
			if built := err == nil; built != (name != "damaged") {
				t.Errorf("it builds on the previous capture: %v", built)
			}
			if changed := sealAsPrevious(t, m, second); changed != 5*page {
				t.Errorf("%d bytes have changed", changed)
			}
			must(t, os.RemoveAll(first), verify(t, second))
			// This page was last read for the first capture.
			must(t, disktest.Flip(filepath.Join(second, memoryFile), changedAt))
			if err := verify(t, second); !errors.Is(err, ErrCorrupt) {
				t.Errorf("damage to an older page gave %v", err)
			}
		})
	}
}

func TestDamageIsFoundInACaptureOfFormat1(t *testing.T) {
	r := newRig(t)
	dir := fetchNamed(t, r, newUpgradedStore(t, r), plaintextCapture)
	must(t, disktest.Flip(filepath.Join(dir, memoryFile), changedAt))
	if err := verify(t, dir); !errors.Is(err, ErrCorrupt) {
		t.Errorf("the damage gave %v", err)
	}
}
