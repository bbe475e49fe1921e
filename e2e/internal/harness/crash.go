package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// CrashBuild returns this home with the programs of `make crash-build`, whose engine can be made to die at a labelled
// step. engine/internal/crashpoint explains how.
func (e *Engine) CrashBuild(t testing.TB) *Engine {
	t.Helper()
	dir := os.Getenv("SPACE_E2E_CRASH_BIN")
	if dir == "" {
		t.Skip("needs an engine that was linked to die at its labelled steps: run `make test-crash`")
	}
	return e.WithPrograms(dir)
}

func (h Host) spaced() string { return filepath.Join(h.dataDir(), "bin", "spaced") }

// DieAtNewStep starts a command, and makes a CrashBuild engine die at the first step that is not in survived.
// It returns that step, or "" if the command has ended without one.
func (h Host) DieAtNewStep(survived []string, start func() *Process) (command *Process, step string) {
	h.t.Helper()
	spaced, armed, died := h.EnginePID(), h.spaced()+".survived", h.spaced()+".died"
	Check(h.t, os.WriteFile(armed+".new", []byte(strings.Join(survived, "\n")+"\n"), 0o600))
	Check(h.t, os.Rename(armed+".new", armed))
	command = start()
	gone := func() bool { return !slices.Contains(h.Processes(), spaced) }
	Eventually(h.t, "the command ends or the engine dies", func() bool { return command.ended() || gone() })
	if err := os.Remove(armed); !errors.Is(err, fs.ErrNotExist) {
		Check(h.t, err)
		return command, ""
	}
	Eventually(h.t, "the engine is dead", gone)
	return command, h.read(died)
}

// Surplus lists what the worker has beyond these sandboxes and that many VMs, and all unfinished work in the engine's
// folder.
func (h Host) Surplus(sandboxes []string, vms int) (surplus []string) {
	h.t.Helper()
	if found := VMMs(h.home); len(found) != vms {
		surplus = append(surplus, fmt.Sprintf("the VMMs %v, not %d", found, vms))
	}
	if found := glob(h.InPool("machines/*")); len(found) != vms {
		surplus = append(surplus, found...)
	}
	surplus = append(surplus, slices.DeleteFunc(glob(h.InPool("sandboxes/*")), func(dir string) bool {
		return slices.Contains(sandboxes, filepath.Base(dir))
	})...)
	for _, pattern := range []string{"forks/*/*", "trash/*", "builds/work/*"} {
		surplus = append(surplus, glob(h.InPool(pattern))...)
	}
	_ = filepath.WalkDir(h.dataDir(), func(path string, _ fs.DirEntry, _ error) error { // these files come and go
		if strings.Contains(filepath.Base(path), ".staged") {
			surplus = append(surplus, path)
		}
		return nil
	})
	return surplus
}

// Blobs lists the files of the shared store.
func (h Host) Blobs() []string { return glob(filepath.Join(h.dataDir(), "blobs", "*", "*")) }
