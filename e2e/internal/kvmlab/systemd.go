package kvmlab

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
)

// SystemdPackages are what an image needs for Config.Systemd.
var SystemdPackages = []string{"systemd", "systemd-sysv", "udev", "dbus"}

// commandUnit takes the lab's commands. Like a login session, it is ended at shutdown with all that it started.
// Its mounts are left out, since they would hide systemd's.
const commandUnit = "[Service]\nExecStart=/bin/bash -c 'mount() { :; }; . " + initPath + "'\n"

const systemdPrepareScript = `set -e
modprobe -a kvm-amd tun loop btrfs
systemctl is-system-running --wait >/dev/null || true
`

// systemdInit is the value of the kernel's init=, and the arguments that go with it.
func systemdInit() string {
	return strings.Join([]string{
		"/usr/lib/systemd/systemd", "systemd.firstboot=off", "systemd.condition_first_boot=false", "systemd.mask=serial-getty@ttyS0.service",
		"systemd.set_credential_binary=systemd.extra-unit.lab.service:" + base64.StdEncoding.EncodeToString([]byte(commandUnit)),
		"systemd.wants=lab.service",
	}, " ")
}

// Reboot has systemd shut the machine down in order, and returns the console once it is off. Boot starts it again.
func (m *Machine) Reboot(ctx context.Context) (console string, err error) {
	// The delay lets the command's reply reach the host first.
	code, err := m.Run(ctx, Command{Args: []string{"systemd-run", "--on-active=5", "--timer-property=AccuracySec=1", "systemctl", "reboot"}})
	if err != nil {
		return "", err
	} else if code != 0 {
		return "", errors.New("systemd did not take the order to reboot")
	}
	select {
	case <-m.off:
		return m.console.String(), nil
	case <-ctx.Done():
		return "", m.powerOffError(ctx)
	}
}
