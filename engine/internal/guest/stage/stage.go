// Package stage is the agent's side of a build VM: the image that is being built, and the drives around it.
package stage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
)

// All but the root are on the VM's own disk, or in its initramfs if it runs no commands.
const (
	root       = guestapi.StageRoot
	drivesDir  = "/forge/drives"
	cachesDir  = "/forge/caches"
	scratchDir = "/forge/step"
)

// Processes is the user's processes as a whole.
type Processes interface {
	// KillAll returns once none is left.
	KillAll() error
	// MemoryKills counts those that the kernel has killed for lack of memory.
	MemoryKills() int
}

// Stage holds what is mounted. Drives are mounted when they are first needed.
type Stage struct {
	processes Processes

	mu      sync.Mutex
	mounted map[guestapi.Drive]bool
	// frozen is the mount point of the frozen drive, if there is one.
	frozen string
	step   step
}

// New mounts nothing yet.
func New(processes Processes) *Stage {
	return &Stage{processes: processes, mounted: map[guestapi.Drive]bool{}}
}

func mountPoint(drive guestapi.Drive) string {
	if drive == guestapi.StageDrive {
		return root
	}
	return path.Join(drivesDir, drive.Device())
}

// mountDrive must be called with s.mu held.
func (s *Stage) mountDrive(drive guestapi.Drive, writable bool) (string, error) {
	dir, name := mountPoint(drive), drive.Device()
	if s.mounted[drive] {
		return dir, nil
	}
	// Only a frozen image is ever kept, so flushes would buy nothing.
	flags, options := uintptr(unix.MS_NOATIME), "noinit_itable,nobarrier"
	if !writable {
		flags, options = unix.MS_RDONLY, ""
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if _, err := ext4.AwaitSize("/dev/"+name, 0); err != nil {
		return "", err
	}
	if err := unix.Mount("/dev/"+name, dir, "ext4", flags, options); err != nil {
		return "", fmt.Errorf("mount the image in /dev/%s: %w", name, err)
	}
	s.mounted[drive] = true
	// Blocks that are set aside for small files would not count as free, and could hold what was deleted.
	_ = os.WriteFile("/sys/fs/ext4/"+name+"/mb_group_prealloc", []byte("0"), 0)
	return dir, nil
}

// Open mounts the stage, and grows it to fill its drive.
func (s *Stage) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.mountDrive(guestapi.StageDrive, true); err != nil {
		return err
	}
	_ = unix.Rmdir(root + "/lost+found") // mke2fs made it, not the image's author
	if err := ext4.Grow(root, "/dev/"+guestapi.StageDrive.Device()); err != nil {
		return fmt.Errorf("grow the image: %w", err)
	}
	return nil
}

// CopyFromDrive copies from another image.
func (s *Stage) CopyFromDrive(from guestapi.Drive, what tree.Copy) error {
	s.mu.Lock()
	source, err := s.mountDrive(from, false)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return CopyTree(source, root, what)
}

// CopyTree copies from one root to another, with owners, links and attributes.
func CopyTree(from, to string, what tree.Copy) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(tree.PackDir(writer, from, what)) }()
	if err := tree.Place(to, what, reader); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, reader)
	return err
}

// Freeze makes a drive's image clean until Thaw, and returns the ranges that it does not use.
func (s *Stage) Freeze(drive guestapi.Drive) ([]guestapi.Extent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.mounted[drive] {
		return nil, fmt.Errorf("drive %d is not mounted", drive)
	}
	s.frozen = mountPoint(drive)
	if err := ext4.Freeze(s.frozen); err != nil {
		return nil, fmt.Errorf("freeze the image: %w", err)
	}
	return ext4.FreeExtents(s.frozen)
}

// Thaw undoes Freeze, if a drive is frozen.
func (s *Stage) Thaw() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.frozen
	if s.frozen = ""; dir == "" {
		return nil
	}
	return ext4.Thaw(dir)
}

// Explain rewrites an error for the author of a build, who knows paths as the image has them.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	message := strings.ReplaceAll(err.Error(), root+"/", "/")
	switch {
	case errors.Is(err, unix.ENOSPC):
		return engine.Errorf(engine.CodeFailedPrecondition, "the build's disk is full (%s): give a larger one with --disk", message)
	case errors.Is(err, unix.ENOMEM):
		return engine.Errorf(engine.CodeFailedPrecondition, "the build ran out of memory (%s): give more with --memory", message)
	case errors.Is(err, unix.EIO):
		return engine.Errorf(engine.CodeFailedPrecondition, "%s: the host's disk may be full, see `space doctor`", message)
	case engine.CodeOf(err) != engine.CodeInternal:
		return engine.Errorf(engine.CodeOf(err), "%s", message).WithReason(engine.ReasonOf(err))
	default:
		return engine.Errorf(engine.CodeInvalidRequest, "%s", message)
	}
}
