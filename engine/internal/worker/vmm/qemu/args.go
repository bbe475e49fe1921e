package qemu

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/vmm"
)

const (
	program = "/usr/bin/qemu-system-x86_64"
	// QEMU inherits these descriptors, and the memory file as its standard input.
	monitorDescriptor, consoleDescriptor, firstTapDescriptor = 3, 4, 5
	// Five-level paging makes every emulated TLB miss slower, and the next features multiply the code to translate.
	// The last make the guest copy with string instructions, which QEMU runs a byte at a time.
	emulatedCPU = "max,la57=off,svm=off,smap=off,smep=off,pku=off,pks=off,mpx=off,erms=off,fsrm=off,fzrm=off,fsrs=off,fsrc=off"
)

func inJail(file string) string { return path.Join("/", filesDir, file) }

func machineArgs(machine vmm.Machine, emulated bool) []string {
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-L", "/usr/share/qemu",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", "microvm,acpi=on,rtc=on,memory-backend=ram",
		"-smp", strconv.Itoa(machine.VCPU), "-m", strconv.Itoa(machine.MemoryMiB),
		"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,mem-path=%s,share=off", machine.MemoryMiB, inJail(memoryFile)),
		"-chardev", fmt.Sprintf("socket,id=monitor,fd=%d,server=on,wait=off", monitorDescriptor), "-mon", "chardev=monitor,mode=control",
		"-add-fd", fmt.Sprintf("fd=%d,set=0", consoleDescriptor),
		"-chardev", "file,id=console,path=/dev/fdset/0,append=on", "-serial", "chardev:console",
		"-global", "virtio-mmio.force-legacy=false",
	}
	args = slices.Concat(args, driveArgs(diskFile, false), driveArgs(modulesFile, true))
	for i, drive := range machine.Drives {
		args = append(args, driveArgs(vmm.DriveName(i), drive.ReadOnly)...)
	}
	for i, link := range network.Links() {
		args = append(args,
			"-netdev", fmt.Sprintf("tap,id=%s,fd=%d", link.Tap, firstTapDescriptor+i),
			"-device", fmt.Sprintf("virtio-net-device,netdev=%s,mac=%s", link.Tap, link.GuestMAC))
	}
	// The balloon comes last, so that the other devices are where a guest that was saved without it expects them.
	// Without page poisoning, the guest does not count on what a reported page holds.
	args = append(args, "-device", "virtio-balloon-device,free-page-reporting=on,page-poison=off")
	if emulated {
		return append(args, "-accel", "tcg,tb-size=128", "-cpu", emulatedCPU)
	}
	return append(args, "-accel", "kvm", "-cpu", "host,svm=off,vmx=off")
}

func bootArgs(emulated bool) []string {
	kernelArgs := vmm.KernelArgs + " reboot=t no_timer_check"
	if emulated {
		// The guest's TSC is the host's, and calibrating it hangs on a busy host. An emulator does not speculate.
		kernelArgs += fmt.Sprintf(" tsc_early_khz=%d tsc=reliable mitigations=off", tscKilohertz())
	}
	return []string{"-S", "-kernel", inJail(kernelFile), "-initrd", inJail(initramfsFile), "-append", kernelArgs}
}

// restoreArgs loads what xen-save-devices-state wrote, which is a migration stream without its configuration or RAM.
func restoreArgs() []string {
	return []string{"-global", "migration.send-configuration=off", "-incoming", "file:" + inJail(stateFile)}
}
