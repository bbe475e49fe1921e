package machine

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

const (
	freezeLimit = 10 * time.Second
	stopGrace   = 2 * time.Second
	killLimit   = 5 * time.Second

	everyone = -1
	empty    = "populated 0"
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
	_ = m.users.thaw()
	// Interactive shells ignore SIGTERM, and a stopped process hears nothing until it continues.
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGCONT} {
		_ = unix.Kill(everyone, signal)
	}
	_ = m.users.await(empty, stopGrace)
	_ = m.killAll(killLimit)
	return sealRoot()
}

// KillAll kills every process but init. It is patient, since one may be deep in a write to a slow disk.
func (m *Machine) KillAll() error { return m.killAll(10 * killLimit) }

func (m *Machine) killAll(limit time.Duration) error {
	_ = unix.Kill(everyone, unix.SIGKILL) // fails if there is none
	return m.users.await(empty, limit)
}

// MemoryKills counts the user's processes that the kernel has killed for lack of memory.
func (m *Machine) MemoryKills() (kills int) {
	events, _ := readText(userCgroup + "/memory.events")
	for line := range strings.Lines(events) {
		if _, err := fmt.Sscanf(line, "oom_kill %d", &kills); err == nil {
			break
		}
	}
	return kills
}
