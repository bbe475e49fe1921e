package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/durable"
)

const (
	// freezeTimeout allows for a page cache full of writes on its way to a slow disk.
	freezeTimeout = 5 * time.Minute
	// answerTimeout bounds a call that takes a healthy guest no time.
	answerTimeout = 30 * time.Second
)

// Freeze freezes the user's processes and pauses the VM. With sync it also leaves the disk and the volumes complete, with
// nothing to recover. It also accepts a paused or frozen machine. If it fails, the guest runs, or is Silent
// and needs Thaw once it answers again.
func (m *Machine) Freeze(ctx context.Context, sync bool) error {
	disks := guestapi.DisksUntouched
	if sync {
		disks = guestapi.DisksClean
	}
	if err := m.freeze(ctx, disks); err != nil {
		// The agent handles the thaw once the freeze has ended, even if this call has timed out by then.
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
		defer cancel()
		resumeErr, thawErr := m.Resume(undo), m.Guest().Thaw(undo, time.Now())
		if engine.CodeOf(thawErr) == engine.CodeServiceUnavailable && m.Running() {
			m.liveness.setSilent()
		}
		return errors.Join(fmt.Errorf("freeze the guest: %w", err), resumeErr, thawErr)
	}
	return nil
}

// SyncAhead has a running guest write out the filesystems that are mounted at dirs. That leaves little to do for the
// Freeze that follows, which reports any trouble.
func (m *Machine) SyncAhead(ctx context.Context, dirs []string) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ctx, unwatch := m.WhileAnswering(ctx)
	defer unwatch()
	for _, dir := range dirs {
		_ = m.Guest().Sync(ctx, guestapi.FileTarget{Path: dir, User: "0:0"})
	}
}

// Flush is Freeze with sync, for a VMM that may be stopped midway. If it fails, the guest needs Thaw once it answers again.
func (m *Machine) Flush(ctx context.Context) error {
	err := m.freeze(ctx, guestapi.DisksClean)
	if err != nil {
		m.paused.Store(false) // or no probe would notice that it is back
	}
	return err
}

func (m *Machine) freeze(ctx context.Context, disks guestapi.Disks) error {
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	if err := m.Resume(ctx); err != nil {
		return err
	}
	if err := m.Guest().Hold(ctx, disks); err != nil {
		return err
	}
	return m.Pause(ctx)
}

// Thaw undoes Freeze on the same VM, which keeps its token and its connections. An empty identity.MachineID is kept too.
// It does no harm to a running machine. After Await it acts as Activate, and another worker can repeat it.
func (m *Machine) Thaw(ctx context.Context, identity Identity) error {
	if err := m.Resume(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	token := *cmp.Or(m.record.NextToken, &m.record.Token)
	m.mu.Unlock()
	return m.activate(ctx, identity, token)
}

// Await returns once a restored guest's agent answers. The user's processes stay frozen, as do disks that Freeze synced.
// From then on the machine can be adopted.
func (m *Machine) Await(ctx context.Context) error {
	m.mu.Lock()
	m.record.NextToken = new(guestapi.Token(random(len(guestapi.Token{}))))
	err := durable.WriteRecord(m.path(recordFile), recordFormat, m.record)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return m.blameHostChange(ctx, m.AwaitAgent(ctx))
}

// SetClock gives a running guest the host's time.
func (m *Machine) SetClock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	agent, closeConn, err := m.connected(ctx)
	if err != nil {
		return err
	}
	defer closeConn()
	return agent.SetClock(ctx, time.Now())
}

// MountVolumes mounts drive i of an activated guest at paths[i]. A new volume belongs to the identity's user. It can be repeated.
func (m *Machine) MountVolumes(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, activationTimeout)
	defer cancel()
	return m.Guest().MountVolumes(ctx, paths)
}
