//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// The test checks file modes from the home downwards, since its own folders above the home are private anyway.
func TestDirectHomeIsClosedToOtherUsers(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "private")
	own.Host(t)
	own.Up(t)
	own.Create(t).Sh("echo private > file")
	h.Check(t, filepath.WalkDir(own.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name, mode := strings.TrimPrefix(path, own.Home), info.Mode()
		switch {
		case entry.IsDir() && mode&0o011 == 0:
			return fs.SkipDir
		case mode&0o022 != 0 && mode&fs.ModeSymlink == 0:
			t.Errorf("other users can write %s", name)
		case mode.IsRegular() && mode&0o044 != 0 && !isPublic(name):
			t.Errorf("other users can read %s", name)
		}
		return nil
	}))
}

// isPublic reports whether a file is one that the CLI reads without root. Such files hold no secret.
func isPublic(name string) bool {
	return strings.HasPrefix(name, "/engine/bin/") || strings.HasPrefix(name, "/engine/runtime/") ||
		name == "/engine/settings.json" || name == "/engine/endpoints.json" || name == "/engine/lock"
}

func TestDirectVMMReachesNoOtherDiskAndNoKey(t *testing.T) {
	direct(t)
	host, box, neighbour := space.Host(t), space.Create(t), space.Create(t)
	process := fmt.Sprint("/proc/", host.VMM(box))
	descriptors, err := filepath.Glob(process + "/fd/*")
	h.Check(t, err)
	var reached []fs.FileInfo
	for _, path := range descriptors {
		if info, err := os.Stat(path); err == nil { // It may have closed one meanwhile.
			h.Equal(t, path+" is a folder, which could lead out of the jail", info.IsDir(), false)
			reached = append(reached, info)
		}
	}
	h.Check(t, filepath.Walk(process+"/root/", func(_ string, info fs.FileInfo, err error) error {
		reached = append(reached, info)
		return err
	}))
	data := filepath.Join(space.Home, "engine")
	for path, want := range map[string]bool{
		host.InPool("sandboxes", box.ID, "disk"): true, host.InPool("sandboxes", neighbour.ID, "disk"): false,
		data + "/admin-token": false, data + "/session-key": false, data + "/vault-key": false, data + "/store/space.db": false,
	} {
		wanted, err := os.Stat(path)
		h.Check(t, err)
		h.Equal(t, "the VMM reaches "+path, slices.ContainsFunc(reached, func(info fs.FileInfo) bool { return os.SameFile(info, wanted) }), want)
	}
	environment, err := os.ReadFile(process + "/environ")
	h.Check(t, err)
	h.Equal(t, "the VMM's environment", string(environment), "")
}
