package machine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/ext4"
)

const (
	stopGrace = 2 * time.Second
	killLimit = 5 * time.Second

	everyone = -1
	empty    = "populated 0"
)

// SetClock sets the wall clock, unless now is zero.
func (m *Machine) SetClock(now time.Time) error {
	if now.IsZero() {
		return nil
	}
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(now.UnixNano()))); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	return nil
}

// Shutdown ends every process but init and leaves the volumes clean. With root, it leaves the root disk clean too.
func (m *Machine) Shutdown(root bool) error {
	_ = m.Thaw()
	m.systemd.Load().Stop()
	// Interactive shells ignore SIGTERM, and a stopped process handles no signal until it continues.
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGCONT} {
		_ = unix.Kill(everyone, signal)
	}
	_ = m.users.await(empty, stopGrace)
	_ = m.killAll(killLimit)
	m.disksFrozen = true
	var err error
	if root {
		err = sealRoot()
	}
	return errors.Join(err, m.volumes.each(ext4.Freeze))
}

// KillAll kills every process but init. It waits for a long time, since a process may be blocked in a write to a slow disk.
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
