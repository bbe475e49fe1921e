package home

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/space/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func claim(t *testing.T, h Home, user User) (Record, func()) {
	t.Helper()
	record, unlock, err := h.Claim(t.Context(), user, engine.ModeDirect, func() {})
	must(t, err)
	return record, unlock
}

func TestWhereAHomeIs(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, errors.Join(err, os.Symlink(dir, dir+"/link")))
	t.Chdir(dir)
	for _, test := range []struct{ spaceHome, xdg, want string }{
		{"", "", "/.local/share/space"},
		{"", "relative", "/.local/share/space"},
		{"", dir + "/data", "/data/space"},
		{"link/new/my home/", dir + "/data", "/new/my home"},
	} {
		t.Setenv("SPACE_HOME", test.spaceHome)
		t.Setenv("XDG_DATA_HOME", test.xdg)
		if got, err := (User{Dir: dir}).Home(); err != nil || got.Dir != dir+test.want {
			t.Errorf("%+v: got %q, %v", test, got.Dir, err)
		}
	}
}

func TestAHomeMadeUnderSudoIsTheUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	t.Setenv("SUDO_UID", "54321")
	t.Setenv("SUDO_GID", "54321")
	h := Home{Dir: filepath.Join(t.TempDir(), "share", "space")}
	_, unlock := claim(t, h, CurrentUser())
	defer unlock()
	for path, mode := range map[string]os.FileMode{filepath.Dir(h.Dir): 0o700, h.Dir: 0o700, h.RecordFile(): 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		if uid := info.Sys().(*syscall.Stat_t).Uid; uid != 54321 || info.Mode().Perm() != mode {
			t.Errorf("%s has owner %d and mode %v", path, uid, info.Mode())
		}
	}
}

func TestOtherFoldersAreNeitherAdoptedNorRemoved(t *testing.T) {
	for _, test := range []struct{ file, content, says string }{
		{"thesis.tex", "years of work", "not a home"},
		{recordName, `{"format_version": 2, "mode": 7}`, "upgrade space"},
		{recordName, `{"format_ver`, "damaged"},
		{recordName, `{}`, "damaged"},
	} {
		h := Home{Dir: t.TempDir()}
		path := filepath.Join(h.Dir, test.file)
		must(t, os.WriteFile(path, []byte(test.content), 0o600))
		if _, _, err := h.Claim(t.Context(), CurrentUser(), engine.ModeDirect, func() {}); err == nil ||
			!strings.Contains(err.Error(), test.says) {
			t.Errorf("%+v: Claim: %v", test, err)
		}
		if h.Remove() == nil {
			t.Errorf("%+v: Remove succeeded", test)
		}
		if kept, _ := os.ReadFile(path); string(kept) != test.content {
			t.Errorf("%+v: the file holds %q", test, kept)
		}
	}
}

func TestAnInterruptedClaimIsFinishedAndThenKept(t *testing.T) {
	h := Home{Dir: t.TempDir()}
	must(t, os.WriteFile(h.RecordFile()+stagedSuffix, []byte("{"), 0o600))
	must(t, os.WriteFile(filepath.Join(h.Dir, ".staged-ABC"), []byte("{"), 0o600))
	first, unlock := claim(t, h, CurrentUser())
	unlock()
	second, unlock := claim(t, h, CurrentUser())
	unlock()
	if first != second || first.Token == "" {
		t.Errorf("first %+v, then %+v", first, second)
	}
}

func TestAClaimThatWaitedOutAPurgeMakesANewHome(t *testing.T) {
	h := Home{Dir: filepath.Join(t.TempDir(), "home")}
	first, unlock := claim(t, h, CurrentUser())
	second, unlockSecond, err := h.Claim(t.Context(), CurrentUser(), engine.ModeDirect, func() {
		must(t, h.Remove())
		unlock()
	})
	must(t, err)
	defer unlockSecond()
	if saved, err := h.Load(); err != nil || saved != second || second.Token == first.Token {
		t.Errorf("first %+v, then %+v, saved %+v: %v", first, second, saved, err)
	}
}

func TestRemoveLeavesTheEnginesFolderToTheEngine(t *testing.T) {
	h := Home{Dir: filepath.Join(t.TempDir(), "home")}
	_, unlock := claim(t, h, CurrentUser())
	defer unlock()
	must(t, errors.Join(os.Mkdir(h.EngineDir(), 0o755), os.WriteFile(h.EngineLog(), nil, 0o644)))
	if h.Remove() == nil {
		t.Fatal("removed a home that has an engine")
	}
	must(t, errors.Join(os.Remove(h.EngineDir()), h.Remove()))
	if _, err := os.Stat(h.Dir); err == nil {
		t.Error("the home is still there")
	}
}
