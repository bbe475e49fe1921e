package sandbox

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
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// captureTimeout bounds the saving of a VM. A request cannot cancel that, since an interrupted VMM may not resume.
const captureTimeout = 10 * time.Minute

// Capture saves a sandbox into a new folder. With finished, that includes the processes that have ended.
func (l *vmControl) Capture(ctx context.Context, dir string, finished bool, whileFrozen vmm.WhilePaused) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), captureTimeout)
	defer cancel()
	spec := l.Record().Spec
	about := capture.About{Template: spec.Template, Resources: spec.Resources, Drives: l.drives(spec)}
	if Exists(l.path(baseMemoryFile)) {
		about.BaseMemory = l.path(baseMemoryFile)
	}
	if bootSnapshots := l.deps.BootSnapshots; slices.Contains(bootSnapshots.Templates(), spec.Template.Digest) {
		about.BaseDisk, _ = bootSnapshots.Image(ctx, spec.Template) // without it, only the count of changed bytes is too high
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	return capture.Take(ctx, l.Machine(), dir, about, func(save func() error) error {
		return whileFrozen(func() error {
			if err := save(); err != nil {
				return err
			}
			crashpoint.At("memory saved")
			return l.exportHostState(dir, finished)
		})
	})
}

func (l *vmControl) exportHostState(dir string, finished bool) error {
	hostState := capture.HostState(dir)
	if err := os.MkdirAll(hostState, 0o700); err != nil {
		return err
	}
	return errors.Join(
		l.processes.Export(filepath.Join(hostState, processesDir), finished),
		replaceWithClone(l.path(namesFile), filepath.Join(hostState, namesFile)),
	)
}

// importHostState gives the sandbox what a capture has from outside the guest: the process table, and the DNS names that
// the guest has resolved. importProcesses is the table's Revive or Resume.
func (l *fileControl) importHostState(dir string, importProcesses func(exported string) error) error {
	hostState := capture.HostState(dir)
	return errors.Join(
		importProcesses(filepath.Join(hostState, processesDir)),
		replaceWithClone(filepath.Join(hostState, namesFile), l.path(namesFile)),
	)
}

// Seal makes a capture durable, and with share puts it in the shared store.
func (d *Deps) Seal(ctx context.Context, dir, owner string, generation workerapi.Generation, share bool) (workerapi.Saved, error) {
	changed, err := capture.Seal(ctx, dir)
	if err != nil || !share {
		return workerapi.Saved{Bytes: changed}, err
	}
	shared, err := d.SharedStore.Share(ctx, dir, owner, generation)
	return workerapi.Saved{Bytes: changed, Shared: &shared}, err
}

// KeepAsPrevious lets the next capture of m build on the one in dir, which m saved and which has just been sealed.
func (l *Locked) KeepAsPrevious(m *machine.Machine, dir string) error {
	if m == nil || m != l.Machine() {
		return nil
	}
	saved, err := capture.Open(dir)
	if err == nil {
		l.deps.setPreviousCapture(m, saved)
	}
	return err
}

func (d *Deps) setPreviousCapture(m *machine.Machine, saved *capture.Capture) {
	if err := saved.SetPrevious(m); err != nil {
		d.Log.Warn("a VM's next capture cannot share memory with its last", "error", err)
	}
}

// dropCapture durably removes the capture of a sandbox that was suspended, if there is one.
func (l *fileControl) dropCapture() error {
	dir := l.CaptureDir()
	if !Exists(dir) {
		return nil
	}
	if err := l.deps.Discard(dir); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(dir))
}

// setBaseMemory keeps a link to the memory that the sandbox's captures are compared with. Without one they are only larger.
func (l *fileControl) setBaseMemory(baseMemory string) {
	if baseMemory == "" || replaceWithLink(baseMemory, l.path(baseMemoryFile)) != nil {
		os.Remove(l.path(baseMemoryFile))
	}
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

// replaceWithLink atomically makes target a hard link to source.
func replaceWithLink(source, target string) error {
	if err := os.Link(source, target); !errors.Is(err, fs.ErrExist) {
		return err
	}
	staged := target + StagedExt
	defer os.Remove(staged) // a rename onto the same file leaves both names
	if err := errors.Join(os.RemoveAll(staged), os.Link(source, staged)); err != nil {
		return err
	}
	return os.Rename(staged, target)
}
