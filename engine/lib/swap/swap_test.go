package swap

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

var oldVersion = engine.NewFileVersion(0o644, sha256.Sum256([]byte("old")))

// setUp makes a working directory in which "file" holds "old", and "staged" holds "new".
func setUp(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("file", []byte("old"), 0o644), os.WriteFile("staged", []byte("new"), 0o644))
}

func expectFiles(t *testing.T, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	must(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		data, _ := os.ReadFile(entry.Name())
		got[entry.Name()] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestTheExpectedVersionGivesWay(t *testing.T) {
	setUp(t)
	must(t, Replace(unix.AT_FDCWD, "staged", "file", oldVersion))
	expectFiles(t, map[string]string{"file": "new"})
	must(t, os.Symlink("old", "staged"), Replace(unix.AT_FDCWD, "staged", "link", engine.NoFile), os.Mkdir("empty", 0o755))
	for range 2 {
		must(t, Remove(unix.AT_FDCWD, "aside", "link", engine.NewFileVersion(fs.ModeSymlink, sha256.Sum256([]byte("old")))),
			Remove(unix.AT_FDCWD, "aside", "empty", engine.NoFile))
	}
	expectFiles(t, map[string]string{"file": "new"})
}

func TestAnyOtherVersionIsAConflict(t *testing.T) {
	for name, c := range map[string]struct {
		change   func() error
		expected engine.FileVersion
		want     Conflict
	}{
		"content":    {func() error { return os.WriteFile("file", []byte("odd"), 0) }, oldVersion, Modified},
		"mode":       {func() error { return os.Chmod("file", 0o755) }, oldVersion, Modified},
		"a folder":   {func() error { return errors.Join(os.Remove("file"), os.Mkdir("file", 0o755)) }, oldVersion, Modified},
		"a pipe":     {func() error { return errors.Join(os.Remove("file"), unix.Mkfifo("file", 0o644)) }, oldVersion, Modified},
		"a new file": {func() error { return nil }, engine.NoFile, Added},
	} {
		t.Run(name, func(t *testing.T) {
			setUp(t)
			var before unix.Stat_t
			must(t, c.change(), unix.Lstat("file", &before))
			for _, err := range []error{Replace(unix.AT_FDCWD, "staged", "file", c.expected), Remove(unix.AT_FDCWD, "aside", "file", c.expected)} {
				if !errors.Is(err, c.want) || !isSame(unix.AT_FDCWD, "file", &before) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestAWriterThatHoldsTheFileOpenIsAConflict(t *testing.T) {
	setUp(t)
	writer, err := os.OpenFile("file", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer writer.Close()
	for _, err := range []error{Replace(unix.AT_FDCWD, "staged", "file", oldVersion), Remove(unix.AT_FDCWD, "aside", "file", oldVersion)} {
		if !errors.Is(err, InUse) {
			t.Errorf("got %v", err)
		}
	}
	_, err = writer.WriteString(" and more")
	must(t, err)
	expectFiles(t, map[string]string{"file": "old and more", "staged": "new"})
}

func TestAnEditBetweenTheCheckAndTheChangeIsKept(t *testing.T) {
	edits := map[string]func(t *testing.T, old *held) (done <-chan error){
		"by a rename": func(t *testing.T, _ *held) <-chan error {
			must(t, os.WriteFile("saved", []byte("odd"), 0o644), os.Rename("saved", "file"))
			return nil
		},
		"by a writer that waits for the lease": func(t *testing.T, old *held) <-chan error {
			done := make(chan error, 1)
			go func() { done <- os.WriteFile("file", []byte("odd"), 0) }()
			for old.untouchedAt("file") {
				time.Sleep(time.Millisecond)
			}
			return done
		},
		"with no lease, and the old time": func(t *testing.T, old *held) <-chan error {
			_, err := unix.FcntlInt(old.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
			old.leased = false
			must(t, err, os.WriteFile("file", []byte("odd"), 0), os.Chtimes("file", time.Time{}, time.Unix(old.status.Mtim.Unix())))
			return nil
		},
	}
	changes := map[string]func(old *held) error{
		"replace": func(old *held) error { return old.replace("staged", "file") },
		"remove":  func(old *held) error { return old.remove("aside", "file") },
	}
	for how, edit := range edits {
		for verb, change := range changes {
			t.Run(verb+" "+how, func(t *testing.T) {
				setUp(t)
				old, err := hold(unix.AT_FDCWD, "file", oldVersion)
				must(t, err)
				done := edit(t, old)
				if err := change(old); !errors.Is(err, Modified) {
					t.Errorf("got %v", err)
				}
				if old.release(); done != nil {
					must(t, <-done)
				}
				expectFiles(t, map[string]string{"file": "odd", "staged": "new"})
			})
		}
	}
}

func TestOfTwoCompetingEditsOneIsKeptAside(t *testing.T) {
	setUp(t)
	old, err := hold(unix.AT_FDCWD, "file", oldVersion)
	must(t, err)
	defer old.release()
	second, err := os.OpenFile("staged", os.O_WRONLY, 0) // as if it had been opened while it was "file"
	must(t, err, os.WriteFile("saved", []byte("odd"), 0o644), os.Rename("saved", "file"))
	defer second.Close()
	conflict, _ := errors.AsType[Conflict](old.replace("staged", "file"))
	_, err = second.WriteString("two")
	must(t, err)
	expectFiles(t, map[string]string{"file": "odd", string(conflict[strings.LastIndex(string(conflict), " ")+1:]): "two"})
}
