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

// A heritage is what the worker must know of a saved guest: its processes with their output, and the addresses that
// it was given for names. Each clone has its own copy beside its disk, since a waiting VM can outlive its shape.
const (
	hostStateDir = "heritage"
	processesDir = "processes"
	namesFile    = "names"
	baseFile     = "base-memory"
)

func hostStateBeside(disk string) string { return filepath.Join(filepath.Dir(disk), hostStateDir) }

// bequeath makes a clone's heritage. Only a shape that ran a start command has processes and names to pass on.
func bequeath(bootSnapshotDir, hostState string, started bool) (err error) {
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

// BaseMemory is a hard link to the memory file of the shape that a machine from Clone descends from. It goes with the
// machine, so link to it to keep it longer. It must not be written.
func BaseMemory(m *machine.Machine) string { return filepath.Join(hostStateBeside(m.Disk()), baseFile) }

// Inherit moves the heritage of a machine from Clone to its sandbox, before the table is connected or a gate opened.
func Inherit(m *machine.Machine, table *process.Table, names string) error {
	hostState := hostStateBeside(m.Disk())
	if err := os.Rename(filepath.Join(hostState, namesFile), names); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return table.Inherit(filepath.Join(hostState, processesDir))
}
