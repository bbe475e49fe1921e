// Package bundle stores, in the pool, what a VM runs on: a VMM, the guest kernel and the agent. The worker installs a
// bundle when it starts, and every VM runs from one. A bundle is named by its content and is kept while a VM uses it,
// so an upgrade disturbs no sandbox.
package bundle

import (
	"errors"
	"fmt"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/worker/vmm/firecracker"
	"example.com/space/engine/internal/worker/vmm/qemu"
	"example.com/space/engine/lib/durable"
)

// ID is the hash of a bundle's content, and the name of its folder.
type ID string

// Bundle is an installed VMM, kernel and agent.
type Bundle struct {
	ID      ID
	Runtime engine.Runtime
	// KernelSum digests the guest kernel and its modules.
	KernelSum string
	// Files has the paths that Driver runs from.
	Files  vmm.Config
	Driver vmm.Driver
}

// The files in a bundle's folder. The VMM's own files are in a subfolder named after the VMM.
const (
	recordFile    = "kit.json"
	recordFormat  = 1
	kernelFile    = "vmlinux"
	modulesFile   = "modules.img"
	initramfsFile = "initramfs.cpio"
)

type record struct {
	engine.Runtime
	KernelSum string `json:"kernel_sum"`
}

// Dir is the folder that holds the bundles.
type Dir string

// Load opens an installed bundle.
func (s Dir) Load(id ID) (*Bundle, error) {
	dir := filepath.Join(string(s), string(id))
	stored, err := durable.ReadRecord[record](filepath.Join(dir, recordFile), recordFormat)
	if err != nil {
		return nil, err
	}
	runtime := stored.Runtime
	loaded := &Bundle{ID: id, Runtime: runtime, KernelSum: stored.KernelSum, Files: vmm.Config{
		Dir:       filepath.Join(dir, string(runtime.VMM)),
		Kernel:    filepath.Join(dir, kernelFile),
		Initramfs: filepath.Join(dir, initramfsFile),
		Modules:   filepath.Join(dir, modulesFile),
		Version:   runtime.VMMVersion,
		Emulated:  runtime.Emulated,
	}}
	switch {
	case runtime.VMM == engine.VMMQEMU:
		loaded.Driver = qemu.New(loaded.Files)
	case runtime.VMM != engine.VMMFirecracker:
		return nil, fmt.Errorf("the VMM %q is unknown: use firecracker or qemu", runtime.VMM)
	case runtime.Emulated:
		return nil, errors.New("the VMM firecracker needs KVM, and cannot emulate: use qemu")
	default:
		loaded.Driver = firecracker.New(loaded.Files)
	}
	return loaded, nil
}
