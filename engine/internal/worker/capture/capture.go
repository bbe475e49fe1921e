// Package capture stores captures. A capture is a folder in the pool with a paused VM's memory, device state, disks and
// host state. The worker writes one for each suspended sandbox and each snapshot, and verifies it before restoring it.
// SharedStore moves captures between workers.
package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// The files in a capture's folder, besides its drives.
const (
	recordFile     = "capture.json"
	recordFormat   = 2
	memoryFile     = "memory"
	stateFile      = "state"
	diskFile       = "disk"
	baseMemoryFile = "base-memory"
	baseDiskFile   = "base-disk" // only until it is sealed
	hostStateDir   = "heritage"
	verifiedFile   = "verified"
)

// ErrCorrupt marks a capture that must not run. Its disks may still boot.
var ErrCorrupt = delta.ErrDamaged

// Drive is a volume in a capture.
type Drive struct {
	// Volume is empty for a private copy.
	Volume engine.VolumeID `json:"volume,omitempty"`
	// Path is its mount point.
	Path string `json:"path"`
	// Image is filled by Open: its file in the capture, which must not be written.
	Image string `json:"-"`
}

// About describes the captured machine.
type About struct {
	Template  workerapi.Release `json:"template"`
	Resources engine.Resources  `json:"resources"`
	Drives    []Drive           `json:"drives,omitempty"`
	// BaseMemory is the memory file of the boot snapshot that the machine descends from, or empty. After Open it is the
	// capture's own link to that file: link it elsewhere before removing the capture, and pass it to the next Take.
	BaseMemory string `json:"-"`
	// BaseDisk is the template's image. Without it, Seal counts the whole disk as changed. Open leaves it empty.
	BaseDisk string `json:"-"`
}

// Capture is a capture's folder, opened.
type Capture struct {
	About
	Origin machine.Origin

	dir    string
	record record
}

type record struct {
	About  About          `json:"about"`
	Origin machine.Origin `json:"origin"`
	// Sizes has the length of each file by name, except for the host state's files.
	Sizes map[string]int64 `json:"sizes"`
	Seal  *seal            `json:"seal,omitempty"`
	// Previous describes previousMemoryFile.
	Previous *previous `json:"previous,omitempty"`
}

// Machine is what Take needs of a *machine.Machine.
type Machine interface {
	Save(ctx context.Context, to vmm.Snapshot, whilePaused vmm.WhilePaused) error
	Dir() string
	Disk() string
	Drive(index int) string
	Origin() machine.Origin
}

// Take saves a machine in dir, which must exist and be empty. whilePaused must also freeze the guest. The caller stages
// dir, and must create and fill HostState(dir) before Seal.
func Take(ctx context.Context, m Machine, dir string, about About, whilePaused vmm.WhilePaused) error {
	c := at(dir, record{About: about, Origin: m.Origin(), Sizes: map[string]int64{}})
	to := c.Snapshot()
	to.Previous = c.linkPrevious(m, about.BaseMemory)
	err := m.Save(ctx, to, func(save func() error) error {
		return whilePaused(func() error {
			if err := save(); err != nil {
				return err
			}
			return c.cloneDisks(m)
		})
	})
	if err != nil {
		return err
	}
	if about.BaseMemory != "" {
		c.record.Sizes[baseMemoryFile] = 0 // measured below
		err = errors.Join(err, os.Link(about.BaseMemory, c.path(baseMemoryFile)))
	}
	if about.BaseDisk != "" {
		err = errors.Join(err, os.Link(about.BaseDisk, c.path(baseDiskFile)))
	}
	if err != nil {
		return err
	}
	for _, name := range c.record.files() {
		info, err := os.Stat(c.path(name))
		if err != nil {
			return err
		}
		c.record.Sizes[name] = info.Size()
	}
	return c.writeRecord()
}

func (c *Capture) cloneDisks(m Machine) error {
	err := disk.Clone(m.Disk(), c.Disk())
	for i, drive := range c.Drives {
		err = errors.Join(err, disk.Clone(m.Drive(i), drive.Image))
	}
	return err
}

// HostState returns the folder for the worker's own data about the saved guest: its process records, their output and
// the gateway's names file. It may hold files and folders.
func HostState(dir string) string { return filepath.Join(dir, hostStateDir) }

// DiskIn returns the disk of the capture in dir. It works even for a capture that Open rejects as corrupt.
func DiskIn(dir string) string { return filepath.Join(dir, diskFile) }

// Copy copies the capture in from to a folder that is missing or empty. The copy is not synced until Seal.
func Copy(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		place := disk.CloneDir
		switch entry.Name() {
		case verifiedFile:
			continue
		case memoryFile, stateFile, baseMemoryFile, baseDiskFile, previousMemoryFile:
			// These are never written, and a base is identified by its inode.
			place = os.Link
		}
		if err := place(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Open reads a capture's record. It returns fs.ErrNotExist if the folder is missing, and ErrCorrupt if the record is
// missing or damaged.
func Open(dir string) (*Capture, error) {
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if _, noFolder := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && noFolder == nil {
		return nil, fmt.Errorf("%w: %s has no %s", ErrCorrupt, dir, recordFile)
	} else if errors.Is(err, syscall.EIO) { // how btrfs reports a wrong checksum
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	} else if err != nil {
		return nil, err
	}
	read, err := durable.DecodeRecord[record](filepath.Join(dir, recordFile), data, recordFormat)
	if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if err := read.validate(); err != nil {
		return nil, err
	}
	return at(dir, read), nil
}

func (r record) validate() error {
	if len(r.About.Drives) > vmm.MaxDrives {
		return fmt.Errorf("%w: its record has %d drives", ErrCorrupt, len(r.About.Drives))
	}
	for _, name := range r.files() {
		if _, known := r.Sizes[name]; !known {
			return fmt.Errorf("%w: its record lacks the size of its %s", ErrCorrupt, name)
		}
	}
	if r.Seal == nil {
		return nil
	}
	return r.Seal.HostState.validate()
}

// files lists the files that the folder must hold, besides the record and the host state.
func (r record) files() []string {
	names := []string{memoryFile, stateFile, diskFile}
	for i := range r.About.Drives {
		names = append(names, vmm.DriveName(i))
	}
	if r.hasBase() {
		names = append(names, baseMemoryFile)
	}
	return names
}

func (r record) hasBase() bool {
	_, has := r.Sizes[baseMemoryFile]
	return has
}

func at(dir string, r record) *Capture {
	c := &Capture{About: r.About, Origin: r.Origin, dir: dir, record: r}
	c.Drives = slices.Clone(c.Drives)
	for i := range c.Drives {
		c.Drives[i].Image = c.path(vmm.DriveName(i))
	}
	if r.hasBase() {
		c.BaseMemory = c.path(baseMemoryFile)
	}
	return c
}

func (c *Capture) path(name string) string { return filepath.Join(c.dir, name) }

// writeRecord does not sync: SyncTree follows where that matters.
func (c *Capture) writeRecord() error {
	return durable.WriteRecord(c.path(recordFile), recordFormat, c.record)
}

// Disk is the saved disk, which must not be written.
func (c *Capture) Disk() string { return DiskIn(c.dir) }

// Snapshot returns the files that a VMM restores.
func (c *Capture) Snapshot() vmm.Snapshot {
	return vmm.Snapshot{Memory: c.path(memoryFile), State: c.path(stateFile)}
}

func (c *Capture) memory() delta.Pair {
	return delta.Pair{File: c.path(memoryFile), Base: c.BaseMemory}
}

func (c *Capture) state() delta.Pair { return delta.Pair{File: c.path(stateFile)} }
