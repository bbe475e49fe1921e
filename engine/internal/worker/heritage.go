package worker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
)

// takeTimeout bounds the saving of a VM, which is not canceled: a VMM that is left halfway may not resume.
const takeTimeout = 10 * time.Minute

// take captures a held sandbox into a new folder. With finished, its ended processes go along too.
func (s *sandbox) take(ctx context.Context, dir string, finished bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeTimeout)
	defer cancel()
	spec := s.state().Spec
	about := capture.About{Template: spec.Template, Resources: spec.Resources, Drives: s.drives(spec)}
	if exists(s.path(baseMemoryFile)) {
		about.BaseMemory = s.path(baseMemoryFile)
	}
	if bootSnapshots := s.worker.bootSnapshots; slices.Contains(bootSnapshots.Templates(), spec.Template.Digest) {
		about.BaseDisk, _ = bootSnapshots.Image(ctx, spec.Template) // without it, only the count of what changed is too high
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if err := capture.Take(ctx, s.currentMachine(), dir, about); err != nil {
		return err
	}
	crashpoint.At("memory saved")
	hostState := capture.HostState(dir)
	if err := os.MkdirAll(hostState, 0o700); err != nil {
		return err
	}
	return errors.Join(
		s.processes.Export(filepath.Join(hostState, processesDir), finished),
		replaceWithClone(s.path(namesFile), filepath.Join(hostState, namesFile)),
	)
}

// inherit gives a sandbox the names of a capture, and its processes by way of the table's Revive or Resume.
func (s *sandbox) inherit(dir string, takeProcesses func(exported string) error) error {
	hostState := capture.HostState(dir)
	return errors.Join(
		takeProcesses(filepath.Join(hostState, processesDir)),
		replaceWithClone(filepath.Join(hostState, namesFile), s.path(namesFile)),
	)
}

// replaceWithClone leaves no target if there is no source.
func replaceWithClone(source, target string) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if err := disk.Clone(source, target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// descendFrom keeps a link to the memory that the sandbox's captures are compared with. Without one they are only larger.
func (s *sandbox) descendFrom(baseMemory string) {
	if baseMemory == "" || replaceWithLink(baseMemory, s.path(baseMemoryFile)) != nil {
		os.Remove(s.path(baseMemoryFile))
	}
}

// replaceWithLink makes target another name of source, and is whole at every step.
func replaceWithLink(source, target string) error {
	if err := os.Link(source, target); !errors.Is(err, fs.ErrExist) {
		return err
	}
	staged := target + stagedExt
	defer os.Remove(staged) // a rename onto the same file leaves both names
	if err := errors.Join(os.RemoveAll(staged), os.Link(source, staged)); err != nil {
		return err
	}
	return os.Rename(staged, target)
}
