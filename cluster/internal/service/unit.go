// Package service is a home's systemd unit, which suspends the sandboxes at shutdown and brings them back at boot.
// All that the unit runs and reads as root is in root's own folder:
//
//	SERVICE/
//	  bin/           copies of the three programs
//	  stamp          identifies those copies and the settings
//	  settings.json  closed to others, as is environment
//	  anchor/engine/ in direct mode, while the unit is active: a mount of the home's engine folder
package service

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

// Subcommand is the argument with which the unit runs the program. An Action and the home's folder follow it.
const Subcommand = "as-service"

// Action is one command of the unit.
type Action string

// StartEngine and StopEngine run as root, in direct mode. The other actions run as the user.
const (
	StartEngine Action = "start-engine"
	StopEngine  Action = "stop-engine"
	NoteStarted Action = "note-started"
	Up          Action = "up"
	Down        Action = "down"
)

// Name is the name of a home's unit.
func Name(files home.Home) string { return "space-" + files.ID() + ".service" }

func unitFile(files home.Home) string { return filepath.Join("/etc/systemd/system", Name(files)) }

func binDir(files home.Home) string { return filepath.Join(files.ServiceDir(), "bin") }

func settingsFile(files home.Home) string { return filepath.Join(files.ServiceDir(), "settings.json") }

func environmentFile(files home.Home) string { return filepath.Join(files.ServiceDir(), "environment") }

func stampFile(files home.Home) string { return filepath.Join(files.ServiceDir(), "stamp") }

// SystemdRuns reports whether systemd is this host's init, in the way of sd_booted(3).
func SystemdRuns() bool {
	info, err := os.Stat("/run/systemd/system")
	return err == nil && info.IsDir()
}

// Installed reports whether the home has a unit, or the remains of one.
func Installed(files home.Home) bool {
	_, unitErr := os.Lstat(unitFile(files))
	_, dirErr := os.Lstat(files.ServiceDir())
	return unitErr == nil || dirErr == nil
}

func (s Spec) unit() string {
	command := func(action Action) string {
		return fmt.Sprintf("%s %s %s %s", filepath.Join(binDir(s.Home), "space"), Subcommand, action,
			strings.ReplaceAll(quote(s.Home.Dir), "$", "$$"))
	}
	// The VMMs are in cgroups of their own, which systemd leaves alone until every unit has stopped.
	anchorMount := strings.ReplaceAll(strings.TrimPrefix(s.Home.Anchor().EngineDir(), "/"), "/", "-")
	after := anchorMount + ".mount " + anchorMount + "-worker-pool.mount"
	start, stop := "+"+command(StartEngine)+"\nExecStart="+command(NoteStarted), "+"+command(StopEngine)
	mounts := quote(s.Home.Dir) + " " + s.Home.ServiceDir()
	if s.Mode == engine.ModeKind {
		after = "docker.socket docker.service containerd.service"
		start, stop, mounts = command(Up), command(Down), mounts+" "+quote(s.CacheDir)
	}
	return fmt.Sprintf(`# Written by "space up --service". "space up --no-service" removes it.
[Unit]
Description=Sandboxes of space in %s
Documentation=man:space-up(1)
RequiresMountsFor=%s
After=local-fs.target network.target nss-user-lookup.target systemd-modules-load.service %s

[Service]
Type=oneshot
RemainAfterExit=yes
User=%d
EnvironmentFile=%s
ExecStart=%s
ExecStop=%s
# For a shutdown that comes while it is starting.
ExecStopPost=%[7]s
TimeoutStartSec=30min
TimeoutStopSec=20min
TasksMax=infinity
OOMPolicy=continue

[Install]
WantedBy=multi-user.target
`, quote(s.Home.Dir), mounts, after, s.UID, environmentFile(s.Home), start, stop)
}

// quote makes text one word of a unit, with no specifiers.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

// environment is in the format of EnvironmentFile=, which has no specifiers.
func (s Spec) environment() string {
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	for _, variable := range s.Environment {
		name, value, _ := strings.Cut(variable, "=")
		text.WriteString(name + `="` + escape.Replace(value) + "\"\n")
	}
	return text.String()
}
