package bootsnapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/process"
)

// Host state is what the worker must know about a saved guest: its processes with their output, and the synthetic
// addresses that the gateway gave it. Each clone has its own copy beside its disk, since a warm VM can outlive its boot
// snapshot.
const (
	hostStateDir = "heritage"
	processesDir = "processes"
	namesFile    = "names"
	baseFile     = "base-memory"
)

func hostStateBeside(disk string) string { return filepath.Join(filepath.Dir(disk), hostStateDir) }

// copyHostState creates a clone's host state. Only a boot snapshot that ran a start command has processes and addresses
// to copy.
func copyHostState(bootSnapshotDir, hostState string, started bool) (err error) {
	if started {
		err = disk.CloneDir(filepath.Join(bootSnapshotDir, hostStateDir), hostState)
	} else {
		err = os.Mkdir(hostState, 0o700)
	}
	if err != nil {
		return err
	}
	return os.Link(filepath.Join(bootSnapshotDir, memoryFile), filepath.Join(hostState, baseFile))
}

// BaseMemory returns a hard link to the memory file of the boot snapshot that a machine was cloned from. The link is
// removed with the machine, so link to it again to keep the file longer. It must not be written.
func BaseMemory(m *machine.Machine) string { return filepath.Join(hostStateBeside(m.Disk()), baseFile) }

// Inherit moves a cloned machine's host state to its sandbox's process table and names file. Call it before connecting
// the table or opening a gate.
func Inherit(m *machine.Machine, table *process.Table, names string) error {
	hostState := hostStateBeside(m.Disk())
	if err := os.Rename(filepath.Join(hostState, namesFile), names); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return table.Inherit(filepath.Join(hostState, processesDir))
}
