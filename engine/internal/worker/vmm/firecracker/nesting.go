package firecracker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
)

// nestingFlags are the bits of ECX that announce VMX and SVM. Firecracker passes them on from the host. Without them,
// KVM refuses a guest's writes of CR4.VMXE and EFER.SVME, and so every instruction of VMX and SVM.
var nestingFlags = []struct {
	leaf uint32
	bit  int
}{{0x1, 5}, {0x8000_0001, 2}}

// Offsets in KVM's structures. CPUID entries start with their leaf, and MSRs with their index.
const (
	ecxOffset      = 20
	msrValueOffset = 8
	cr4Offset      = 248
	eferOffset     = 264
)

const (
	cr4VMXE  = 13
	eferSVME = 12

	featureControlMSR           = 0x3a
	vmxInsideSMX, vmxOutsideSMX = 1, 2
)

func templateWithoutNesting() cpuTemplate {
	var template cpuTemplate
	for _, flag := range nestingFlags {
		bitmap := "0b" + strings.Repeat("x", 31-flag.bit) + "0" + strings.Repeat("x", flag.bit)
		template.CPUID = append(template.CPUID, cpuidModifier{
			Leaf: fmt.Sprintf("%#x", flag.leaf), Subleaf: "0x0", Registers: []registerModifier{{Register: "ecx", Bitmap: bitmap}},
		})
	}
	return template
}

// copyWithoutNesting writes a state file whose vCPUs have no nested virtualization. Templates apply to a boot only.
func copyWithoutNesting(from, to string, vcpus int) error {
	state, err := readState(from)
	if err != nil {
		return err
	}
	if err := removeNesting(state, vcpus); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, state.content(), 0o444), os.Chmod(to, 0o444)) // whatever the umask
}

// removeNesting clears more than CPUID, for a guest that had turned the feature on. KVM restores EFER.SVME whatever
// CPUID says, and then asks only that bit whether SVM's instructions may run. With CR4.VMXE, it refuses the restore,
// and so do older kernels with VMX's bits in the feature control MSR, which Linux sets at every boot.
// Firecracker saves no other state of VMX or SVM, and has EFER in the sregs alone.
func removeNesting(state savedState, vcpus int) error {
	cpus, err := state.cpus(vcpus)
	if err != nil {
		return err
	}
	for _, flag := range nestingFlags {
		entries := startingWith(cpus.cpuidEntries, flag.leaf)
		if len(entries) != vcpus {
			return fmt.Errorf("it has CPUID leaf %#x %d times for %d vCPUs", flag.leaf, len(entries), vcpus)
		}
		clearBit(entries, ecxOffset, flag.bit)
	}
	featureControl := startingWith(cpus.msrEntries, featureControlMSR)
	clearBit(featureControl, msrValueOffset, vmxInsideSMX)
	clearBit(featureControl, msrValueOffset, vmxOutsideSMX)
	clearBit(cpus.sregs, cr4Offset, cr4VMXE)
	clearBit(cpus.sregs, eferOffset, eferSVME)
	return nil
}

func startingWith(structs [][]byte, key uint32) (found [][]byte) {
	for _, one := range structs {
		if binary.LittleEndian.Uint32(one) == key {
			found = append(found, one)
		}
	}
	return found
}

// clearBit clears a bit of the little-endian field at that offset, in each structure.
func clearBit(structs [][]byte, offset, bit int) {
	for _, one := range structs {
		one[offset+bit/8] &^= 1 << (bit % 8)
	}
}
