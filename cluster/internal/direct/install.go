package direct

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/engine"
)

// installation is what the engine's folder should hold.
type installation struct{ local.Build }

func (i installation) runtime() assets.RuntimeOptions {
	return assets.RuntimeOptions{Firecracker: i.Settings.VMM == engine.VMMFirecracker, GuestAgent: i.Programs.Guest, Kernel: i.Kernel}
}

// current reports whether the engine's folder holds i. It needs no privileges.
func (i installation) current(files home.Home, cache *assets.Cache) bool {
	installed, err := home.ReadJSON[local.Settings](files.SettingsFile())
	return err == nil && installed == i.Settings && sameContent(i.Programs.Spaced, files.Spaced()) &&
		cache.RuntimeCurrent(files.RuntimeDir(), i.runtime())
}

func sameContent(a, b string) bool {
	hashA, errA := entry.HashFile(a)
	hashB, errB := entry.HashFile(b)
	return errA == nil && errB == nil && hashA == hashB
}

// install fills the engine's folder, and leaves the restart marker if it changed anything.
func (i installation) install(
	ctx context.Context, files home.Home, cache *assets.Cache, progress assets.Progress,
) (changed bool, err error) {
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
	defer spaced.Close()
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
