package doctor

import (
	"errors"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/lib/hostprobe"
)

// KVM returns why the engine cannot boot a stock kernel under KVM, or nil if it can.
func (h Host) KVM() error {
	if found := h.findKVM(); !found.ok {
		return errors.New(found.detail)
	}
	return nil
}

func (h Host) checkKVM() finding {
	found := h.findKVM()
	if !found.ok {
		found.detail += "; sandboxes run on emulated QEMU: " + engine.EmulationWarning
	}
	return found
}

func (h Host) findKVM() finding {
	kvm := hostprobe.FindKVM(h.Root)
	extension := map[string]string{hostprobe.IntelModule: "Intel VT-x", hostprobe.AMDModule: "AMD-V"}[kvm.Module]
	switch {
	case kvm.Present():
		return h.tryKVM(extension)
	case kvm.Module == "" && kvm.Device:
		return finding{detail: "/dev/kvm cannot boot a stock kernel, since the CPU shows neither vmx nor svm", advice: h.enableKVM(kvm)}
	case kvm.Module == "":
		return finding{detail: "there is no /dev/kvm, and the CPU shows neither vmx nor svm", advice: h.enableKVM(kvm)}
	case kvm.Paravirtual:
		return finding{detail: "/dev/kvm is paravirtual, and cannot boot a stock kernel",
			advice: "replace the module kvm_pvm with " + kvm.Module}
	case kvm.Loaded:
		return finding{detail: "KVM is loaded, but there is no /dev/kvm", advice: "in a container, start it with --privileged"}
	default:
		return finding{detail: "the CPU has " + extension + ", but there is no /dev/kvm", remedy: run("modprobe", kvm.Module)}
	}
}

func (h Host) enableKVM(kvm hostprobe.KVM) string {
	switch {
	case h.onWSL():
		return `on Windows 11, put the lines "[wsl2]" and "nestedVirtualization=true" in %UserProfile%\.wslconfig, and run ` +
			"`wsl --update` and `wsl --shutdown`; `wsl --list --verbose` must show version 2. Windows 10 cannot do this"
	case kvm.InVM:
		return "turn on nested virtualization for this VM, or use a bare-metal machine"
	default:
		return "turn on virtualization (Intel VT-x or AMD-V) in the firmware's settings"
	}
}

func (h Host) tryKVM(extension string) finding {
	err := h.ProbeKVM()
	switch {
	case err == nil:
		return pass("/dev/kvm works, with " + extension)
	case errors.Is(err, syscall.EACCES) && !h.IsRoot:
		return pass("/dev/kvm exists, with " + extension + "; you may not open it, but the engine runs as root")
	case errors.Is(err, syscall.EBUSY):
		return finding{detail: "another hypervisor is using " + extension, advice: "stop the VMs of VirtualBox or VMware"}
	default:
		return finding{detail: "/dev/kvm does not work (" + err.Error() + ")",
			advice: "see `sudo dmesg`; in a container, start it with --privileged"}
	}
}
