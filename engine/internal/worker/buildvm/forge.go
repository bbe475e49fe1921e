// Package forge runs a build's steps in a VM. The VM's own root is a blank disk that is thrown away, and the image
// that is being built, the stage, is a further drive. So nothing of the VM's boot lands in the image.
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

// MaxSources is the drives that are left beside the stage and the cache.
const MaxSources = vmm.MaxDrives - 2

// tidyTimeout bounds what is still asked of a guest after the caller has given up.
const tidyTimeout = time.Minute

// Config is what all forges of a worker share.
type Config struct {
	Host      *machine.Host
	Provision func() provision.Provision
}

// Spec is a forge to start. Its images are in the pool, and the VM gets reflinks of them.
type Spec struct {
	Resources engine.Resources
	// Stage is the image to start from, which is grown to Resources.DiskMiB. Empty means a blank one.
	Stage string
	// Sources are images to read from, by index.
	Sources []string
	// Cache is an image that holds the cache mounts, and that Close replaces. Without one they last as long as the forge.
	Cache string
	// OpenGate gives the VM its network for one Run. Offline is for RUN --network=none.
	OpenGate func(m *machine.Machine, offline bool) (closeGate func(), err error)
}

// Forge is a running VM with a stage. Its calls come one at a time.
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

// Start boots a forge, which outlives ctx.
func Start(ctx context.Context, config Config, spec Spec) (*BuildVM, error) {
	if len(spec.Sources) > MaxSources {
		return nil, engine.Errorf(engine.CodeInvalidRequest,
			"a stage can read from %d other images at once, not %d: gather some of them in a stage of their own", MaxSources, len(spec.Sources))
	}
	m, err := config.Host.Start(ctx, machine.Spec{
		Resources: spec.Resources, Drives: spec.drives(ctx),
		PlaceDisk: func(path string) error { return disk.Blank(ctx, path, spec.Resources.DiskMiB) },
	})
	if err != nil {
		return nil, err
	}
	f := &BuildVM{config: config, spec: spec, machine: m, guest: m.Guest()}
	f.close = sync.OnceValue(func() error { return errors.Join(f.keepCache(), m.Destroy()) })
	go f.trimLog()
	if err = m.Activate(ctx, machine.Identity{Hostname: "forge"}); err == nil {
		err = f.explain(ctx, f.guest.OpenStage(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, ctx.Err(), f.Close())
	}
	return f, nil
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
		return 0, fmt.Errorf("the forge has %d sources, and none with the index %d", len(s.Sources), index)
	}
	return guestapi.StageDrive + 1 + guestapi.Drive(index), nil
}

func (s Spec) cacheDrive() guestapi.Drive {
	return guestapi.StageDrive + 1 + guestapi.Drive(len(s.Sources))
}

// Close keeps what the cache mounts hold, and ends the VM. It can be repeated.
func (f *BuildVM) Close() error { return f.close() }

func (f *BuildVM) trimLog() {
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
			f.machine.TrimLog()
		case <-f.machine.Process().Done():
			return
		}
	}
}

// explain turns a lost agent into what happened to the build's VM.
func (f *BuildVM) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case engine.CodeOf(err) != engine.CodeServiceUnavailable:
		return err
	}
	what := "stopped answering (" + err.Error() + ")"
	select {
	case <-f.machine.Process().Done():
		what = "ended (" + f.machine.Postmortem() + ")"
	case <-time.After(time.Second):
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"the build's VM %s: if its %d MiB of memory were too little, give more with --memory", what, f.spec.Resources.MemoryMiB)
}
