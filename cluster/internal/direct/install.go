package direct

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

// settings is how spaced runs its VMs. They cannot outlive a change of it.
type settings struct {
	VMM      engine.VMMName `json:"vmm"`
	Emulated bool           `json:"emulated"`
}

// Installation is what the engine's folder should hold.
type Installation struct {
	Settings settings
	Programs programs
	Kernel   string
}

// programs is the paths of the two that come with space.
type programs struct{ Spaced, Guest string }

func findPrograms() (programs, error) {
	self, err := os.Executable() // on Linux, with links followed
	if err != nil {
		return programs{}, err
	}
	dir := filepath.Dir(self)
	found := programs{Spaced: filepath.Join(dir, "spaced"), Guest: filepath.Join(dir, "space-guest")}
	for _, program := range []string{found.Spaced, found.Guest} {
		if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() {
			return found, fmt.Errorf("%s is missing: keep space, spaced and space-guest in one folder, as `make build` leaves them", program)
		}
	}
	return found, nil
}

func (i Installation) runtime() assets.RuntimeOptions {
	return assets.RuntimeOptions{Firecracker: i.Settings.VMM == engine.VMMFirecracker, GuestAgent: i.Programs.Guest, Kernel: i.Kernel}
}

// current reports whether the engine's folder holds i. It needs no privileges.
func (i Installation) current(files home.Home, cache *assets.Cache) bool {
	installed, err := readJSON[settings](files.SettingsFile())
	return err == nil && installed == i.Settings && sameContent(i.Programs.Spaced, files.Spaced()) &&
		cache.RuntimeCurrent(files.RuntimeDir(), i.runtime())
}

func sameContent(a, b string) bool {
	hashA, errA := entry.HashFile(a)
	hashB, errB := entry.HashFile(b)
	return errA == nil && errB == nil && hashA == hashB
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// install fills the engine's folder, and leaves the restart marker if it changed anything.
func (i Installation) install(ctx context.Context, files home.Home, cache *assets.Cache, progress assets.Progress) (changed bool, err error) {
	if i.current(files, cache) {
		return false, nil
	}
	if err := home.Root.WriteFile(files.RestartMarker(), strings.NewReader(""), 0o644); err != nil {
		return false, err
	}
	if _, err := cache.InstallRuntime(ctx, files.RuntimeDir(), i.runtime(), progress); err != nil {
		return false, err
	}
	spaced, err := os.Open(i.Programs.Spaced)
	if err != nil {
		return false, err
	}
	defer func() { _ = spaced.Close() }()
	encoded, err := json.Marshal(i.Settings)
	if err != nil {
		return false, err
	}
	return true, errors.Join(
		os.MkdirAll(filepath.Dir(files.Spaced()), 0o755),
		home.Root.WriteFile(files.Spaced(), spaced, 0o755),
		home.Root.WriteFile(files.SettingsFile(), bytes.NewReader(encoded), 0o644),
	)
}

// checkEngineDir refuses a folder in which someone other than root could have put what root is about to run.
func checkEngineDir(files home.Home) error {
	info, err := os.Lstat(files.EngineDir())
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s must be a folder that root alone can write: if you trust what it holds, "+
			"give it back to root with `chown root:` and `chmod 755`, or else move it away", files.EngineDir())
	}
	return nil
}
