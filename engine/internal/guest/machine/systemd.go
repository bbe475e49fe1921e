package machine

import (
	"example.com/space/engine/internal/guest/systemd"
)

// systemdCgroup is below userCgroup, so that services are frozen and limited with the commands.
const systemdCgroup = userCgroup + "/system"

// StartSystemd starts the image's systemd, unless it has none, does not want it, or has started it before.
func (m *Machine) StartSystemd() error {
	if m.systemdProgram == "" || m.systemd.Load() != nil || !systemd.Wanted(m.env.all()) {
		return nil
	}
	instance, err := systemd.Start(systemd.Config{
		Program: m.systemdProgram, Cgroup: systemdCgroup, Env: m.env.shared(), Reaper: m.reaper,
		Ended: func(how systemd.Ending) {
			switch how {
			case systemd.Rebooted:
				m.power <- powerSignals[Reboot]
			case systemd.PoweredOff:
				m.power <- powerSignals[PowerOff]
			case systemd.Failed:
				m.log.Warn("systemd has ended")
			}
		},
	})
	if err != nil {
		m.log.Warn("could not start systemd", "error", err)
		return err
	}
	m.systemd.Store(instance)
	return setPowerProgram(systemd.Systemctl)
}
