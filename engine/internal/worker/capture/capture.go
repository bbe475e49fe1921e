// Package capture saves a paused VM as a folder in the pool, checks it before it runs again, and carries it between
// workers. Suspended sandboxes and snapshots are both captures.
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

// The names in a capture's folder, besides those of its drives.
const (
	recordFile     = "capture.json"
	recordFormat   = 1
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

// About is what the captured machine was.
type About struct {
	Template  workerapi.Release `json:"template"`
	Resources engine.Resources  `json:"resources"`
	Drives    []Drive           `json:"drives,omitempty"`
	// BaseMemory is the shape's memory file that it descends from, or empty. From Open it is the capture's own link
	// to that: link it elsewhere before the capture goes, and give it to the next Take.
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
	// Sizes has the length of each file but the heritage's, by name.
	Sizes map[string]int64 `json:"sizes"`
	Seal  *seal            `json:"seal,omitempty"`
}

// Machine is what Take needs of a *machine.Machine.
type Machine interface {
	Save(ctx context.Context, to vmm.Snapshot) error
	Disk() string
	Drive(index int) string
	Origin() machine.Origin
}

// Take saves a frozen and paused machine in dir, which exists and is empty. The machine may then carry on.
// The caller stages dir, and fills Heritage(dir), which is not made here, before Seal.
func Take(ctx context.Context, m Machine, dir string, about About) error {
	c := at(dir, record{About: about, Origin: m.Origin(), Sizes: map[string]int64{}})
	if err := m.Save(ctx, c.Snapshot()); err != nil {
		return err
	}
	err := disk.Clone(m.Disk(), c.Disk())
	for i, drive := range c.Drives {
		err = errors.Join(err, disk.Clone(m.Drive(i), drive.Image))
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

// Heritage is the folder for what the worker must know of the saved guest. It may hold files and folders.
func HostState(dir string) string { return filepath.Join(dir, hostStateDir) }

// DiskIn is the disk of the capture in dir, for when even Open finds it corrupt.
func DiskIn(dir string) string { return filepath.Join(dir, diskFile) }

// Copy makes the folder to, which is missing or empty, a capture like from. Seal syncs it.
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
		case memoryFile, stateFile, baseMemoryFile, baseDiskFile: // never written, and a base is known by its inode
			place = os.Link
		}
		if err := place(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Open reads a capture's record. Without a folder the error is fs.ErrNotExist, and without a whole record ErrCorrupt.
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

// files names what the folder must hold, besides the record and the heritage.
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

// Snapshot is what a VMM restores.
func (c *Capture) Snapshot() vmm.Snapshot {
	return vmm.Snapshot{Memory: c.path(memoryFile), State: c.path(stateFile)}
}

func (c *Capture) memory() delta.Pair {
	return delta.Pair{File: c.path(memoryFile), Base: c.BaseMemory}
}

func (c *Capture) state() delta.Pair { return delta.Pair{File: c.path(stateFile)} }
