// Package buildvm runs a build's steps in a VM. The VM's root is a blank, disposable disk, and the image that is being
// built (the stage) is an extra drive. So booting the VM leaves nothing in the image.
package buildvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/worker/vmm"
)

// MaxSources is the number of drives that are left after the stage and the cache mounts.
const MaxSources = vmm.MaxDrives - 2

// cleanupTimeout bounds the calls to a guest that must still be made after the caller's context has ended.
const cleanupTimeout = time.Minute

// Config is shared by all build VMs of a worker.
type Config struct {
	// StartVM is machine.Host's Start, or a faster way to the same VM.
	StartVM   func(context.Context, machine.Spec) (*machine.Machine, error)
	Provision func() provision.Provision
	// Stalled, if set, reports whether the worker itself keeps a VM from running.
	Stalled func(*machine.Machine) bool
}

// Spec describes a build VM to start. Its images are in the pool, and the VM gets reflinks of them.
type Spec struct {
	Resources engine.Resources
	// Stage is the image to start from, which is grown to Resources.DiskMiB. Empty means a blank one.
	Stage string
	// Sources are images to read from, by index.
	Sources []string
	// Cache is the image that holds the cache mounts. Close replaces it. Without it, cache mounts last only as long as
	// the VM.
	Cache string
	// FilesOnly starts the VM sooner, without the root disk that Run needs.
	FilesOnly bool
}

// BuildVM is a running VM with a stage attached. It is not safe for concurrent use.
type BuildVM struct {
	config  Config
	spec    Spec
	machine *machine.Machine
	guest   *guestapi.Client
	close   func() error

	// provided is what the stage was provisioned with, or nil before the first Run.
	provided  *provision.Provision
	cacheUsed bool
}

// Start starts a build VM, which outlives ctx.
func Start(ctx context.Context, config Config, spec Spec) (*BuildVM, error) {
	if len(spec.Sources) > MaxSources {
		return nil, engine.Errorf(engine.CodeInvalidRequest,
			"a stage can read from %d other images at once, not %d: gather some of them in a stage of their own",
			MaxSources, len(spec.Sources))
	}
	wanted := machine.Spec{Resources: spec.Resources, Drives: spec.drives(ctx)}
	if !spec.FilesOnly {
		wanted.PlaceDisk = func(path string) error { return disk.Blank(ctx, path, spec.Resources.DiskMiB) }
	}
	m, err := config.StartVM(ctx, wanted)
	if err != nil {
		return nil, err
	}
	v := &BuildVM{config: config, spec: spec, machine: m, guest: m.Guest()}
	v.close = sync.OnceValue(func() error { return errors.Join(v.saveCache(), m.Destroy()) })
	go v.watch()
	if err = m.Activate(ctx, machine.Identity{Hostname: "build", NoDisk: spec.FilesOnly}); err == nil {
		err = v.explain(ctx, v.guest.OpenStage(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, ctx.Err(), v.Close())
	}
	return v, nil
}

// drives lists the stage, the sources and the cache, in that order.
func (s Spec) drives(ctx context.Context) []machine.Drive {
	reflink := func(image string) func(string) error {
		return func(path string) error { return disk.Clone(image, path) }
	}
	drives := []machine.Drive{{Place: func(path string) error { return s.placeStage(ctx, path) }}}
	for _, source := range s.Sources {
		drives = append(drives, machine.Drive{Place: reflink(source), ReadOnly: true})
	}
	if s.Cache != "" {
		drives = append(drives, machine.Drive{Place: reflink(s.Cache)})
	}
	return drives
}

func (s Spec) placeStage(ctx context.Context, path string) error {
	if s.Stage == "" {
		return disk.Blank(ctx, path, s.Resources.DiskMiB)
	}
	if err := disk.Clone(s.Stage, path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Truncate(path, max(info.Size(), int64(s.Resources.DiskMiB)<<20))
}

func (s Spec) sourceDrive(index int) (guestapi.Drive, error) {
	if index < 0 || index >= len(s.Sources) {
		return 0, fmt.Errorf("the build VM has %d sources, and none with the index %d", len(s.Sources), index)
	}
	return guestapi.StageDrive + 1 + guestapi.Drive(index), nil
}

func (s Spec) cacheDrive() guestapi.Drive {
	return guestapi.StageDrive + 1 + guestapi.Drive(len(s.Sources))
}

// Close saves the cache mounts, and destroys the VM. It is idempotent.
func (v *BuildVM) Close() error { return v.close() }

// watch pings a quiet guest. Once that is silent, every call to it fails, and so does the build.
func (v *BuildVM) watch() {
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
			v.machine.TrimLog()
			if !v.machine.Heard() && !v.machine.Silent() {
				v.machine.Probe(context.Background(), func() bool { return v.config.Stalled != nil && v.config.Stalled(v.machine) })
			}
		case <-v.machine.Process().Done():
			return
		}
	}
}

// explain replaces a lost connection to the agent with an error that says what happened to the VM.
func (v *BuildVM) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case v.machine.Silent():
		return engine.Errorf(engine.CodeFailedPrecondition,
			"the build's VM hung, and was ended: build again, and if it was short of its %d MiB of memory, give more with --memory",
			v.spec.Resources.MemoryMiB)
	case engine.CodeOf(err) != engine.CodeServiceUnavailable:
		return err
	}
	what := "stopped answering (" + err.Error() + ")"
	select {
	case <-v.machine.Process().Done():
		what = "ended (" + v.machine.Postmortem() + ")"
	case <-time.After(time.Second):
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"the build's VM %s: if it ran out of its %d MiB of memory, give more with --memory", what, v.spec.Resources.MemoryMiB)
}
