package doctor

import (
	"errors"
	"slices"
	"syscall"

	"example.com/space/engine"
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
	flags := field(h.read("/proc/cpuinfo"), "flags", ":")
	enable := "turn on virtualization (Intel VT-x or AMD-V) in the firmware's settings"
	if slices.Contains(flags, "hypervisor") {
		enable = "turn on nested virtualization for this VM, or use a bare-metal machine"
	}
	var module, extension string
	switch {
	case slices.Contains(flags, "vmx"):
		module, extension = "kvm_intel", "Intel VT-x"
	case slices.Contains(flags, "svm"):
		module, extension = "kvm_amd", "AMD-V"
	case h.exists("/dev/kvm"):
		return finding{detail: "/dev/kvm cannot boot a stock kernel, since the CPU shows neither vmx nor svm", advice: enable}
	default:
		return finding{detail: "there is no /dev/kvm, and the CPU shows neither vmx nor svm", advice: enable}
	}
	loaded := h.exists("/sys/module/" + module)
	switch {
	case h.exists("/sys/module/kvm_pvm") && !loaded:
		return finding{detail: "/dev/kvm is paravirtual, and cannot boot a stock kernel",
			advice: "replace the module kvm_pvm with " + module}
	case h.exists("/dev/kvm"):
		return h.tryKVM(extension)
	case loaded:
		return finding{detail: "KVM is loaded, but there is no /dev/kvm", advice: "in a container, start it with --privileged"}
	default:
		return finding{detail: "the CPU has " + extension + ", but there is no /dev/kvm", remedy: run("modprobe", module)}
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
