package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/cluster/internal/assets/firecracker"
	"example.com/space/cluster/internal/assets/vmlinux"
	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

type choice struct {
	Settings
	pinned bool
}

// chooseVMM picks the VMM. An empty asked keeps the earlier choice. noKVM is the reason that KVM is unusable, or nil.
func chooseVMM(asked engine.VMMName, record home.Record, noKVM error) (choice, error) {
	if asked == "" && record.VMMPinned {
		asked = record.VMM
	}
	qemu := Settings{VMM: engine.VMMQEMU, Emulated: noKVM != nil}
	fellBack := record.VMM == engine.VMMQEMU && !record.Emulated
	switch {
	case asked == engine.VMMFirecracker && noKVM != nil:
		return choice{}, fmt.Errorf("cannot use Firecracker, which needs KVM: %w\n"+
			"Run `space doctor` for the fix, or `space up --vmm auto` to use emulated QEMU", noKVM)
	case asked == engine.VMMQEMU, noKVM != nil, asked == "" && fellBack:
		return choice{Settings: qemu, pinned: asked == engine.VMMQEMU}, nil
	default:
		return choice{Settings: Settings{VMM: engine.VMMFirecracker}, pinned: asked == engine.VMMFirecracker}, nil
	}
}

// locateFirecracker returns the folder of the user's own Firecracker, or "" if there is none, and sets the variable
// that names it. Root has another PATH and a later up may have another environment, yet all must find the same one.
func locateFirecracker(ctx context.Context, remembered string) (string, error) {
	programs, found, err := firecracker.Find(ctx)
	dir := filepath.Dir(programs.Firecracker)
	switch {
	case err != nil:
		return "", err
	case found && dir == filepath.Dir(programs.Jailer):
	case slices.Contains(filepath.SplitList(os.Getenv("PATH")), remembered): // Find has passed it over
		return "", nil
	case remembered != "" && Exists(filepath.Join(remembered, "firecracker")):
		dir = remembered
	default:
		return "", nil
	}
	return dir, os.Setenv(firecracker.DirEnv, dir)
}

// chooseKernel returns the absolute path of the user's own kernel, or "" for Debian's.
func chooseKernel(asked *string, record home.Record) (string, error) {
	path := record.Kernel
	if asked != nil {
		path = *asked
	}
	if path == "" {
		return "", nil
	}
	if _, err := vmlinux.Load(path); err != nil {
		return "", fmt.Errorf("cannot use the guest kernel: %w\n"+
			"Name another with `space up --kernel FILE`, or use Debian's with `space up --kernel ''`", err)
	}
	return filepath.Abs(path)
}
