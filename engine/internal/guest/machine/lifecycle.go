package machine

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

const (
	freezeLimit = 10 * time.Second
	stopGrace   = 2 * time.Second
	killLimit   = 5 * time.Second
)

// Freeze stops the user's processes and syncs the disk.
func (m *Machine) Freeze() error {
	if err := m.users.freeze(freezeLimit); err != nil {
		return fmt.Errorf("freeze the sandbox's processes: %w", err)
	}
	unix.Sync()
	return nil
}

// Activate applies an identity, and only then lets the user's processes run.
func (m *Machine) Activate(identity guestapi.Identity) error {
	if err := m.identity.apply(identity); err != nil {
		return err
	}
	return m.users.thaw()
}

// Shutdown ends every process but init and leaves the disk clean.
func (m *Machine) Shutdown() error {
	const everyone, empty = -1, "populated 0"
	_ = m.users.thaw()
	// Interactive shells ignore SIGTERM, and a stopped process hears nothing until it continues.
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGCONT} {
		_ = unix.Kill(everyone, signal)
	}
	_ = m.users.await(empty, stopGrace)
	_ = unix.Kill(everyone, unix.SIGKILL)
	_ = m.users.await(empty, killLimit)
	return sealRoot()
}
