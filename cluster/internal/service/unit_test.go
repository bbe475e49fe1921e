package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

const awkwardDir = `/home/a "b" \c/100%h/$HOME;`

func TestRootRunsOnlyItsOwnCopy(t *testing.T) {
	files := home.Home{Dir: awkwardDir}
	for mode, wantAsRoot := range map[engine.Mode]int{engine.ModeDirect: 3, engine.ModeKind: 0} {
		unit := Spec{Home: files, Mode: mode, UID: 1000, CacheDir: "/cache"}.unit()
		if strings.Count(unit, "=+") != wantAsRoot || strings.Count(unit, "=+"+files.ServiceDir()+"/") != wantAsRoot ||
			!strings.Contains(unit, "\nUser=1000\n") {
			t.Errorf("in %s mode:\n%s", mode, unit)
		}
	}
}

func TestSystemdReadsTheHomeAsText(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("needs systemd-analyze")
	}
	files := home.Home{Dir: awkwardDir}
	for _, mode := range []engine.Mode{engine.ModeDirect, engine.ModeKind} {
		unit := Spec{Home: files, Mode: mode, UID: 1000, CacheDir: "/cache"}.unit()
		path := filepath.Join(t.TempDir(), Name(files))
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(unit, filepath.Join(binDir(files), "space"), "/bin/true")),
			0o644); err != nil {
			t.Fatal(err)
		}
		verify := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--man=no", path)
		verify.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug") // prints the unit as it was understood
		out, err := verify.CombinedOutput()
		if err != nil || strings.Contains(string(out), path+":") {
			t.Fatalf("%s mode: %v\n%s", mode, err, out)
		}
		// A dollar is undoubled only when the command runs.
		for _, want := range []string{"RequiresMountsFor: " + awkwardDir, `"/home/a \"b\" \\c/100%h/\$\$HOME;"`} {
			if !strings.Contains(string(out), want) {
				_, dump, _ := strings.Cut(string(out), "-> Unit "+Name(files))
				t.Errorf("%s mode lacks %s:\n%s", mode, want, dump)
			}
		}
	}
}
