package qemu

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// memoryOnStdin is a seccomp filter that lets QEMU drop the pages that a guest reports free.
//
// Before it drops its private copy of a page, QEMU punches a hole in the memory file, and it refuses to try on a file
// that it has opened read-only. That file is a snapshot that other VMs share, so QEMU must never write it. The filter
// makes two calls return zero and do nothing:
//
//   - The open of the memory file, which is QEMU's only one with exactly O_RDWR. QEMU then uses descriptor 0, which is
//     that file, read-only.
//   - An fallocate of descriptor 0.
//
// It only takes calls away. A VMM that avoids it gains nothing, since it has no right to write the file.
var memoryOnStdin = []bpf.Instruction{
	bpf.LoadAbsolute{Off: callNumber, Size: 4},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_OPENAT, SkipFalse: 2},
	bpf.LoadAbsolute{Off: thirdArgument, Size: 4},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.O_RDWR, SkipTrue: 3, SkipFalse: 4},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_FALLOCATE, SkipFalse: 3},
	bpf.LoadAbsolute{Off: firstArgument, Size: 4},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
	bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO},
	bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW},
}

// Offsets in the kernel's struct seccomp_data.
const callNumber, firstArgument, thirdArgument = 0, 16, 32
