package warm

import (
	"context"
	"errors"
	"os"
	"time"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// callsOfAClaim counts the activation and the first command.
const callsOfAClaim = 2

// A restored VM is slow the first time that it runs any code: its pages are not mapped, and an emulator has not
// translated it. So a VM that waits first runs what its claim will run.

func rehearse(ctx context.Context, m *machine.Machine, template workerapi.Release) error {
	identity := bootsnapshot.UnclaimedIdentity(template)
	claim := func() error {
		identity.Hostname += "-pool"
		if err := m.Activate(ctx, identity); err != nil {
			return err
		}
		return m.Rehearse(ctx, "true")
	}
	// The first round takes other paths than a claim does: it follows a restore, connects late, and faults pages in.
	for _, step := range []func() error{claim, func() error { return m.ConnectAhead(ctx, callsOfAClaim) }, claim} {
		if err := step(); err != nil {
			return err
		}
	}
	if template.Manifest.Config.Start == nil {
		return nil
	}
	// Until the VM is claimed, the start command would have no network, and nobody would collect its output.
	return m.Guest().Freeze(ctx)
}

// rehearseBlank uses an empty disk, so that nobody's files stay in the guest's memory.
func (p *Pools) rehearseBlank(ctx context.Context, m *machine.Machine) error {
	const scratchMiB, grownMiB = 64, 512
	placeScratch := func(path string) error {
		return errors.Join(disk.Blank(ctx, path, scratchMiB), os.Truncate(path, grownMiB<<20))
	}
	guest := m.Guest()
	for _, step := range []func() error{
		func() error { return m.Attach(ctx, placeScratch, nil) },
		func() error { return m.Activate(ctx, machine.Identity{Hostname: "space-pool"}) },
		func() error { return p.config.BootSnapshots.Provision(ctx, m) },
		func() error { return m.Rehearse(ctx, guestapi.AgentProgram) }, // the only program there is, which exits at once
		func() error { return guest.Hold(ctx, guestapi.DisksClean) },
		func() error { return guest.Thaw(ctx, time.Time{}) },
		func() error { return guest.ReleaseDisk(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
