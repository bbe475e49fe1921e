package vmmtest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
)

// awaitAtMost waits for far longer than giving back takes, which is the benchmark's to measure.
func awaitAtMost(t *testing.T, what string, mostMiB int64, measureMiB func() int64) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); measureMiB() > mostMiB; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is still %d MiB, want at most %d", what, measureMiB(), mostMiB)
		}
	}
}

func (s *suite) givesMemoryBack(t *testing.T) {
	const usedMiB = 100
	m := s.start(t, s.origin.spec(), "thrifty")
	hasBalloon := shell(t, m, "grep -lx 0x0005 /sys/bus/virtio/devices/*/device || true") != ""
	if runtime := s.Bundle.Runtime; runtime.VMM == engine.VMMFirecracker && runtime.VMMVersion == "1.16.1" {
		if hasBalloon {
			t.Error("Firecracker 1.16.1 has a balloon, whose flaw a guest can exploit")
		}
		return
	}
	heldMiB := func() int64 {
		use, err := m.Cgroup().MemoryUse()
		Must(t, err)
		return use.OwnBytes >> 20
	}
	before := hashFile(t, s.origin.snapshot.Memory)
	shell(t, m, "mount -o remount,size=200M /dev/shm; head -c 4M /dev/urandom >/dev/shm/kept")
	fill := fmt.Sprintf(`perl -e 'print "stale..." x 131072 for 1..%d' >`, usedMiB)

	shell(t, m, fill+"/dev/shm/freed")
	full := heldMiB()
	s.save(t, m) // the next save then builds on one that has the freed bytes
	Must(t, errors.Join(m.Resume(t.Context()), m.Activate(t.Context(), machine.Identity{})))

	// Freeing every other block is the worst case for the number of the VMM's mappings.
	shell(t, m, fmt.Sprintf(`perl -e 'open F, "+<", "/dev/shm/freed"; syscall(%d, fileno F, %d, $_ << 17, 1 << 16) and die $! for 0..%d'`,
		unix.SYS_FALLOCATE, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, usedMiB*8-1))
	awaitAtMost(t, "the memory of a guest that freed scattered blocks", full-usedMiB/4, heldMiB)
	maps, err := os.ReadFile(procPath(m, "maps"))
	if count := strings.Count(string(maps), "\n"); err != nil || count > 40_000 {
		t.Errorf("the VMM has %d mappings: %v", count, err)
	}
	shell(t, m, "rm /dev/shm/freed")
	awaitAtMost(t, "the memory of a guest that freed all", full-usedMiB*3/4, heldMiB)

	const sums = "cksum /dev/shm/kept /cached"
	kept := shell(t, m, fill+"/cached; sync; "+sums)
	full = heldMiB()
	Must(t, m.Guest().Reclaim(t.Context()))
	awaitAtMost(t, "the memory of a guest that dropped its page cache", full-usedMiB/2, heldMiB)

	child := s.start(t, s.save(t, m).spec(), "child")
	expect(t, child, sums, kept)
	expect(t, child, fmt.Sprintf("fallocate -l %[1]dM /dev/shm/new; cmp -n %[1]dM /dev/shm/new /dev/zero && echo zeros", usedMiB), "zeros")
	if hashFile(t, s.origin.snapshot.Memory) != before {
		t.Error("giving memory back changed the snapshot that the VM runs from")
	}
}

func (s *suite) givesDiskBack(t *testing.T) {
	const usedMiB = 50
	m := s.start(t, s.origin.spec(), "tidy")
	if shell(t, m, "cat /sys/block/vda/queue/discard_max_bytes") == "0" && s.Bundle.Runtime.VMM == engine.VMMFirecracker {
		t.Skip("needs a Firecracker whose drives take discards, as from 1.17 on")
	}
	takenMiB := func() int64 {
		var stat unix.Stat_t
		Must(t, unix.Stat(m.Disk(), &stat))
		return stat.Blocks * 512 >> 20
	}
	shell(t, m, fmt.Sprintf("head -c %dM /dev/zero >/freed; sync", usedMiB))
	full := takenMiB()
	shell(t, m, "rm /freed")
	awaitAtMost(t, "the disk of a guest that deleted a file", full-usedMiB*9/10, takenMiB)
}

// hasBoundedDisks has only a lower bound on time, which no busy host can break.
func (s *suite) hasBoundedDisks(t *testing.T) {
	const seconds = 3
	m := s.start(t, s.origin.spec(), "greedy")
	began := time.Now()
	shell(t, m, fmt.Sprintf("for i in $(seq %d); do dd if=/dev/vda of=/dev/null iflag=direct bs=4M skip=256 count=%d; done",
		vmm.BurstSeconds+seconds, vmm.DriveBytesPerSecond>>22))
	if took := time.Since(began); took < (seconds-1)*time.Second {
		t.Errorf("the guest read %d seconds' worth beyond its burst in %s", seconds, took)
	}
}

func (s *suite) outlivesAHostUpdate(t *testing.T) {
	spec := s.origin.spec()
	spec.Origin = new(s.start(t, spec, "origin").Origin())
	current, _, _ := strings.Cut(spec.Origin.Fit, "; CPU features")
	spec.Origin.Fit, spec.Origin.Token = current+"; CPU features: other; host kernel: 5.10.0", [len(spec.Origin.Token)]byte{}
	expect(t, s.start(t, spec, "updated"), "cat /dev/shm/mark", "in-memory")

	spec.From = &vmm.Snapshot{Memory: spec.From.Memory, State: s.Dir + "/refused"}
	Must(t, os.WriteFile(spec.From.State, []byte("a state that this host refuses"), 0o444))
	if _, err := s.Start(t.Context(), spec); !errors.Is(err, machine.ErrIncompatible) || !strings.Contains(err.Error(), "5.10.0") {
		t.Errorf("a restore that fails after an update: %v", err)
	}
}
