package shape

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/process"
)

// A heritage is what the worker must know of a saved guest: its processes with their output, and the addresses that
// it was given for names. Each clone has its own copy beside its disk, since a waiting VM can outlive its shape.
const (
	heritageDir  = "heritage"
	processesDir = "processes"
	namesFile    = "names"
)

func heritageBeside(disk string) string { return filepath.Join(filepath.Dir(disk), heritageDir) }

// Inherit moves the heritage of a machine from Clone to its sandbox, before the table is connected or a gate opened.
func Inherit(m *machine.Machine, table *process.Table, names string) error {
	heritage := heritageBeside(m.Disk())
	if err := os.Rename(filepath.Join(heritage, namesFile), names); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return table.Inherit(filepath.Join(heritage, processesDir))
}
