// Package local is what direct mode and Kind mode share, since both run their VMs on this host.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/firecracker"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
)

// Settings is how spaced runs its VMs.
type Settings struct {
	VMM      engine.VMMName `json:"vmm"`
	Emulated bool           `json:"emulated"`
	// MemoryBudgetMiB is zero for the engine's default.
	MemoryBudgetMiB int `json:"memory_budget_mib,omitempty"`
}

// SameVMM reports whether VMs can outlive a change to the other settings.
func (s Settings) SameVMM(other Settings) bool {
	return s.VMM == other.VMM && s.Emulated == other.Emulated
}

// Build is what an engine is made of.
type Build struct {
	Settings Settings
	// Pinned disables the fallback to QEMU when Firecracker is not available.
	Pinned         bool
	Programs       Programs
	Kernel         string
	CacheDir       string
	FirecrackerDir string
}

// Choose selects the VMM, the kernel and the programs. NoKVM is why KVM does not work, if it does not.
func Choose(ctx context.Context, cacheDir string, record home.Record, options mode.Options, noKVM error) (Build, error) {
	chosen, err := chooseVMM(options.VMM, record, noKVM)
	if err != nil {
		return Build{}, err
	}
	build := Build{Settings: chosen.Settings, Pinned: chosen.pinned, CacheDir: cacheDir}
	if chosen.VMM == engine.VMMFirecracker {
		if build.FirecrackerDir, err = locateFirecracker(ctx, record.FirecrackerDir); err != nil {
			return Build{}, err
		}
	}
	if build.Kernel, err = chooseKernel(options.Kernel, record); err != nil {
		return Build{}, err
	}
	if build.Settings.MemoryBudgetMiB, err = chooseMemoryBudget(record); err != nil {
		return Build{}, err
	}
	build.Programs, err = FindPrograms()
	return build, err
}

// Remember writes the build's choices into a record.
func (b Build) Remember(record *home.Record) {
	record.VMM, record.Emulated, record.VMMPinned = b.Settings.VMM, b.Settings.Emulated, b.Pinned
	record.Kernel, record.FirecrackerDir, record.MemoryBudgetMiB = b.Kernel, b.FirecrackerDir, b.Settings.MemoryBudgetMiB
}

// Bootstrapped returns the assets that come from Debian's packages.
func (b Build) Bootstrapped() []assets.Asset {
	needed := []assets.Asset{assets.AssetKernel, assets.AssetBaseTemplate}
	if b.Settings.VMM == engine.VMMQEMU {
		needed = append(needed, assets.AssetQEMU)
	}
	return needed
}

// Fetch fills the cache, which needs root. It falls back to QEMU if Firecracker is not available.
func (b *Build) Fetch(ctx context.Context, cache *assets.Cache, report step.Reporter) error {
	if b.FirecrackerDir != "" {
		if err := os.Setenv(firecracker.DirEnv, b.FirecrackerDir); err != nil {
			return err
		}
	}
	fetch := func(name string, asset assets.Asset, get func(context.Context, assets.Progress) (string, error)) step.Step {
		return step.Step{Name: name, Run: func(ctx context.Context) (string, error) {
			if len(cache.Missing(asset)) == 0 {
				return "cached", nil
			}
			_, err := get(ctx, report.Detail)
			return "", err
		}}
	}
	return step.Run(ctx, report,
		step.Step{Name: "Get the VMM", Run: func(ctx context.Context) (string, error) { return b.fetchVMM(ctx, cache, report) }},
		fetch("Get the guest kernel", assets.AssetKernel, cache.Kernel),
		fetch("Get the base template", assets.AssetBaseTemplate, cache.BaseTemplate),
	)
}

func (b *Build) fetchVMM(ctx context.Context, cache *assets.Cache, report step.Reporter) (string, error) {
	if b.Settings.VMM == engine.VMMFirecracker {
		_, err := cache.Firecracker(ctx, report.Detail)
		if err == nil || b.Pinned || ctx.Err() != nil {
			return "Firecracker", err
		}
		report.Note(fmt.Sprintf("Using QEMU with KVM, because Firecracker is not available: %v\n"+
			"To try again, run `space up --vmm auto`.", err))
		b.Settings.VMM = engine.VMMQEMU
	}
	_, err := cache.QEMU(ctx, report.Detail)
	return "QEMU", err
}

// Programs holds the paths of the two programs that ship with space.
type Programs struct{ Spaced, Guest string }

// FindPrograms looks beside this program.
func FindPrograms() (Programs, error) {
	self, err := os.Executable() // on Linux, with links followed
	if err != nil {
		return Programs{}, err
	}
	dir := filepath.Dir(self)
	found := Programs{Spaced: filepath.Join(dir, "spaced"), Guest: filepath.Join(dir, "space-guest")}
	for _, program := range []string{found.Spaced, found.Guest} {
		if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() {
			return found, fmt.Errorf("%s is missing: keep space, spaced and space-guest in one folder, "+
				"as `make build` leaves them", program)
		}
	}
	return found, nil
}

// Exists is false only if path is known to be missing.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
