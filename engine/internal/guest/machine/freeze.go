package machine

import (
	"errors"
	"fmt"
	"time"

	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guestapi"
)

// stallLimit is how long the disks may take before a frozen process is suspected of being in their way.
const stallLimit = 3 * time.Second

// Freeze stops the user's processes, and deals with the disks. If it fails, everything runs.
func (m *Machine) Freeze(disks guestapi.Disks) error {
	err := m.users.freeze()
	if err == nil {
		err = m.settleDisks(disks)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("freeze the sandbox: %w", err), m.Thaw())
	}
	// Looking now, and not after each restore, keeps the search off the path of a create.
	if m.outside, err = outsideConnections(); err != nil {
		m.log.Warn("could not list the connections that a restore must abort", "error", err)
	}
	return nil
}

// settleDisks leaves other filesystems alone: a sync of one in FUSE would wait for its frozen server.
func (m *Machine) settleDisks(disks guestapi.Disks) error {
	var settle func(dir string) error
	switch disks {
	case guestapi.DisksUntouched:
		return nil
	case guestapi.DisksSynced:
		settle = ext4.Sync
	case guestapi.DisksClean:
		settle, m.disksFrozen = ext4.Freeze, true
	default:
		return fmt.Errorf("the agent is too old to leave disks %.40q", disks)
	}
	settled := make(chan error, 1)
	go func() { settled <- m.eachDisk(settle) }()
	select {
	case err := <-settled:
		return err
	case <-time.After(stallLimit):
		// A write under way may need a frozen process, as when its source is a file mapped from FUSE.
		return errors.Join(m.users.thaw(), <-settled, m.users.freeze())
	}
}

func (m *Machine) eachDisk(do func(dir string) error) error {
	return errors.Join(m.volumes.each(do), do("/"))
}

// Thaw undoes Freeze.
func (m *Machine) Thaw() error {
	m.outside = nil
	if err := m.thawDisks(); err != nil {
		return err
	}
	return m.users.thaw()
}

func (m *Machine) thawDisks() error {
	if m.disksFrozen {
		if err := m.eachDisk(ext4.Thaw); err != nil {
			return fmt.Errorf("thaw the sandbox's disks: %w", err)
		}
		m.disksFrozen = false
	}
	return nil
}

// Activate applies an identity, and only then lets the user's processes run.
func (m *Machine) Activate(identity guestapi.Identity) error {
	if err := m.SetClock(identity.Time); err != nil {
		return err
	}
	if err := m.identity.reseed(identity.Entropy); err != nil {
		return fmt.Errorf("reseed the kernel's random numbers: %w", err)
	}
	if err := m.thawDisks(); err != nil {
		return err
	}
	if !identity.NoDisk {
		if err := m.useDisk(identity.DiskBytes); err != nil {
			return err
		}
	}
	if err := m.identity.setMachineID(identity.MachineID); err != nil {
		return err
	}
	// A guest that has filled or remounted its disk or /run must still wake.
	if err := m.identity.rename(identity.Hostname); err != nil {
		m.log.Warn("could not set the hostname", "error", err)
	}
	if err := m.publishEnv(identity); err != nil {
		m.log.Warn("could not write the sandbox's variables", "error", err)
	}
	if identity.Restored {
		if err := abort(m.outside); err != nil {
			m.log.Warn("could not abort a connection from before the restore", "error", err)
		}
	}
	return m.Thaw()
}
