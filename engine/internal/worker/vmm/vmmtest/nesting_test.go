package vmmtest

import "testing"

// hasNoNesting asks the CPU itself: /proc/cpuinfo shows only what the kernel read at boot.
func (s *suite) hasNoNesting(t *testing.T) {
	m := s.start(t, s.origin.spec(), "unnested")
	const load = `load() { "$(cat /proc/sys/kernel/modprobe)" -q -- "$1"; }; `
	expect(t, m, load+`load cpuid
		ecx() { dd if=/dev/cpu/0/cpuid bs=16 count=1 iflag=skip_bytes skip=$(($1)) status=none | od -An -tu4 -j8 -N4; }
		echo hypervisor $(($(ecx 1) >> 31)) vmx $(($(ecx 1) >> 5 & 1)) svm $(($(ecx 0x80000001) >> 2 & 1))`, "hypervisor 1 vmx 0 svm 0")
	expect(t, m, "grep -cwE 'vmx|svm' /proc/cpuinfo || true", "0")
	// Both need the module kvm, which does load, and so shows that they were tried.
	expect(t, m, load+`{ load kvm-amd || true; load kvm-intel || true; } 2>/dev/null
		grep -o '^kvm[a-z_]*' /proc/modules; grep -w kvm /proc/misc || test -e /dev/kvm || echo no device`, "kvm\nno device")
}
