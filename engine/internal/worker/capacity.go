package worker

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"example.com/space/engine"
)

const (
	// A fresh VM shares its template's pages, and needs about this much of its own.
	freshMachineMiB = 128
	// btrfs turns read-only when the disk under its file is full.
	diskReserveMiB = 1024
)

// memoryReserveMiB is what all VMs together leave to the host.
func memoryReserveMiB(totalMiB int) int { return min(max(totalMiB/10, 256), 2048) }

func (w *Worker) capacity() (engine.Capacity, error) {
	meminfo, memoryErr := os.ReadFile("/proc/meminfo")
	freeDiskMiB, diskErr := w.freeDiskMiB()
	var totalKiB, availableKiB int
	for line := range strings.Lines(string(meminfo)) {
		// Each matches its own line alone.
		_, _ = fmt.Sscanf(line, "MemTotal: %d", &totalKiB)
		_, _ = fmt.Sscanf(line, "MemAvailable: %d", &availableKiB)
	}
	reserve := memoryReserveMiB(totalKiB >> 10)
	return engine.Capacity{
		CPUs:          runtime.NumCPU(),
		MemoryMiB:     totalKiB>>10 - reserve,
		FreeMemoryMiB: max(availableKiB>>10-reserve, 0),
		FreeDiskMiB:   freeDiskMiB,
	}, errors.Join(memoryErr, diskErr)
}

func (w *Worker) freeDiskMiB() (int, error) {
	free, err := w.layout.pool().FreeBytes()
	return max(int(free>>20)-diskReserveMiB, 0), err
}

// admit says why the host has no room for another VM of that size, if it has none.
func (w *Worker) admit(size engine.Resources) error {
	room, err := w.capacity()
	switch {
	case err != nil:
		return err
	case size.MemoryMiB > room.MemoryMiB:
		return engine.Errorf(engine.CodeInvalidRequest, "%d MiB of memory is more than the %d MiB that %s can give: ask for less with --memory",
			size.MemoryMiB, room.MemoryMiB, w.id)
	case room.FreeMemoryMiB < freshMachineMiB:
		return engine.Errorf(engine.CodeCapacityUnavailable, "%s is out of memory: delete sandboxes with `space rm`, or close other programs", w.id)
	case room.FreeDiskMiB == 0:
		return engine.Errorf(engine.CodeCapacityUnavailable, "the disk of %s has under %d MiB free: make room with `space prune --all` or `space rm`, or delete other files",
			w.id, diskReserveMiB)
	}
	return nil
}
