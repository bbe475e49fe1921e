// Package hostprobe finds out what a host can do. The engine and `space doctor` both decide by it, so they agree.
package hostprobe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// KVM is what a host has of KVM.
type KVM struct {
	// Module is the one that the CPU needs. It is empty if the CPU shows no hardware virtualization.
	Module string
	// InVM is set if the host is itself a VM.
	InVM bool
	// Loaded is whether Module is, and Device whether /dev/kvm exists.
	Loaded, Device bool
	// Paravirtual marks a /dev/kvm that can be opened, but cannot boot a stock kernel.
	Paravirtual bool
}

// The values of KVM.Module.
const (
	IntelModule = "kvm_intel"
	AMDModule   = "kvm_amd"
)

// FindKVM reads a host's files, from its root.
func FindKVM(root fs.FS) KVM {
	exists := func(name string) bool {
		_, err := fs.Stat(root, name)
		return err == nil
	}
	cpuinfo, _ := fs.ReadFile(root, "proc/cpuinfo") // an unreadable one shows nothing
	words := strings.Fields(string(cpuinfo))
	kvm := KVM{InVM: slices.Contains(words, "hypervisor"), Device: exists("dev/kvm")}
	if slices.Contains(words, "vmx") {
		kvm.Module = IntelModule
	} else if slices.Contains(words, "svm") {
		kvm.Module = AMDModule
	}
	kvm.Loaded = kvm.Module != "" && exists("sys/module/"+kvm.Module)
	kvm.Paravirtual = !kvm.Loaded && exists("sys/module/kvm_pvm")
	return kvm
}

// Present reports whether CreateVM is worth trying.
func (k KVM) Present() bool { return k.Module != "" && k.Device && !k.Paravirtual }

// CreateVM makes and discards an empty VM.
func CreateVM() error {
	const createVM = 0xAE01
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	for {
		vm, err := unix.IoctlRetInt(int(device.Fd()), createVM)
		if err == nil {
			return unix.Close(vm)
		}
		if !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("create a VM: %w", err)
		}
	}
}

// KVMWorks reports whether this process can boot a stock kernel on KVM.
func KVMWorks() bool { return FindKVM(os.DirFS("/")).Present() && CreateVM() == nil }
