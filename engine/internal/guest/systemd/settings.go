package systemd

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// switchVariable set to 1 or 0 overrides the choice of Wanted.
const switchVariable = "SPACE_SYSTEMD"

// Find returns the path of the image's systemd, or "".
func Find() string {
	for _, program := range []string{"/usr/lib/systemd/systemd", "/lib/systemd/systemd"} {
		if unix.Access(program, unix.X_OK) == nil {
			return program
		}
	}
	return ""
}

// Wanted reports whether systemd should boot. Many images have it only because apt installed it for a library, and
// their authors expect neither its services nor the time that they take.
func Wanted(env map[string]string) bool {
	if choice, err := strconv.ParseBool(env[switchVariable]); err == nil {
		return choice
	}
	states, _ := os.ReadFile("/var/lib/apt/extended_states")
	automatic := func(name string) bool {
		_, rest, _ := strings.Cut("\n"+string(states), "\nPackage: "+name+"\n")
		stanza, _, _ := strings.Cut(rest, "\n\n")
		return strings.Contains(stanza, "Auto-Installed: 1")
	}
	_, noInit := os.Stat("/sbin/init")
	return !automatic("systemd") || noInit == nil && !automatic("systemd-sysv")
}

// maskedUnits would hide or empty /tmp, change what the agent has set up, or wait for what never comes.
var maskedUnits = []string{
	"tmp.mount", "systemd-remount-fs.service", "systemd-machine-id-commit.service", "systemd-firstboot.service",
	"systemd-networkd-wait-online.service", "console-getty.service", "getty.target", "systemd-tmpfiles-clean.timer",
	"apt-daily.timer", "apt-daily-upgrade.timer",
}

// configure writes only to /run, so that the image's own settings in /etc win.
func configure() error {
	failures := []error{
		write("/run/tmpfiles.d/tmp.conf", ""),
		// A journal on the disk is found by the machine's id, which differs in a fork.
		write("/run/systemd/journald.conf.d/space.conf", "[Journal]\nStorage=volatile\n"),
		write("/run/systemd/resolved.conf.d/space.conf", "[Resolve]\nDNS="+guestapi.GatewayIP+"\n"),
		os.MkdirAll("/run/systemd/system", 0o755),
	}
	for _, unit := range maskedUnits {
		if err := os.Symlink(os.DevNull, "/run/systemd/system/"+unit); !errors.Is(err, os.ErrExist) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func writeEnv(env map[string]string) error {
	settings := "[Manager]\n"
	for _, name := range slices.Sorted(maps.Keys(env)) {
		settings += "DefaultEnvironment=" + strings.ReplaceAll(strconv.Quote(name+"="+env[name]), "%", "%%") + "\n"
	}
	return write("/run/systemd/system.conf.d/space.conf", settings)
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}
