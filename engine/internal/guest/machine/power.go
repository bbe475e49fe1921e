package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// PowerAction is a way for the guest to end itself, and the name of the command that asks for it.
type PowerAction string

// The actions.
const (
	Reboot   PowerAction = "reboot"
	PowerOff PowerAction = "poweroff"
	Halt     PowerAction = "halt"
)

var (
	// powerSignals are systemd's: SIGRTMIN+3 and the next two.
	powerSignals = map[PowerAction]unix.Signal{Halt: 37, PowerOff: 38, Reboot: 39}
	// busyboxSignals count only where there is a busybox, since nothing tells its reboot from a plain `kill 1`.
	busyboxSignals = map[PowerAction]unix.Signal{Halt: unix.SIGUSR1, PowerOff: unix.SIGUSR2, Reboot: unix.SIGTERM}
)

// PowerCommand returns the action that a program of that name asks for, if any.
func PowerCommand(program string) (PowerAction, bool) {
	action := PowerAction(filepath.Base(program))
	_, known := powerSignals[action]
	return action, known
}

// Request asks init for the action. It is the whole of that command.
func (a PowerAction) Request(options []string) error {
	for _, option := range options {
		// Every action is immediate, and halt is treated as poweroff.
		if option != "-f" && option != "--force" && (option != "-p" || a == Reboot) {
			return fmt.Errorf("%q is not an option in a sandbox: run %s without it", option, a)
		}
	}
	if err := unix.Kill(1, powerSignals[a]); err != nil {
		return fmt.Errorf("%w: run `sudo %s`", err, a)
	}
	return nil
}

// powerProgram is a link to the program that serves the power commands: the agent, or systemctl once systemd runs.
const powerProgram = identityDir + "/power"

func setPowerProgram(program string) error {
	_ = os.Remove(powerProgram)
	return os.Symlink(program, powerProgram)
}

// supplyPowerCommands serves images that lack them, and in /usr/local those whose own need a running systemd.
func supplyPowerCommands() error {
	failures := []error{setPowerProgram(guestapi.AgentProgram)}
	for action := range powerSignals {
		for _, dir := range []string{"/sbin", "/usr/local/sbin"} {
			link := filepath.Join(dir, string(action))
			if target, _ := os.Readlink(link); target == guestapi.AgentProgram { // as on a disk that the first release booted
				_ = os.Remove(link)
			}
			if err := os.Symlink(powerProgram, link); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

func listenForPower() chan os.Signal {
	heard := make(chan os.Signal, len(powerSignals)+len(busyboxSignals))
	for action := range powerSignals {
		signal.Notify(heard, powerSignals[action], busyboxSignals[action])
	}
	return heard
}

// AwaitPowerRequest returns once a process has asked for a PowerAction, and has had a moment to exit by itself.
func (m *Machine) AwaitPowerRequest() PowerAction {
	for {
		heard := <-m.power
		for action := range powerSignals {
			if heard == powerSignals[action] || heard == busyboxSignals[action] && hasBusybox() {
				time.Sleep(500 * time.Millisecond)
				return action
			}
		}
	}
}

func hasBusybox() bool {
	return slices.ContainsFunc([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"}, func(dir string) bool {
		_, err := os.Stat(dir + "/busybox")
		return err == nil
	})
}

// Do reboots or stops the kernel. The worker learns which from the kernel's last message on the console.
func (a PowerAction) Do() error {
	if a == Reboot {
		return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	}
	return unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
}
