package install

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/hosttool"
	"example.com/space/e2e/internal/kvmlab"
)

// laptop is the KVM lab in the role of a user's machine. It lasts across reboots.
type laptop struct {
	lab     *kvmlab.Lab
	machine *kvmlab.Machine
	// env is for each script.
	env []string
}

func newLaptop(t *testing.T, packages []string, shares ...kvmlab.Share) *laptop {
	t.Helper()
	if testing.Short() {
		t.Skip("boots the KVM lab twice: run `make test-install` without SHORT")
	}
	dist := filepath.Dir(artifact(t, "*.deb"))
	cache, err := hosttool.DefaultCache()
	h.Check(t, err)
	image, err := kvmlab.Build(t.Context(), cache, slices.Concat(kvmlab.SystemdPackages, packages), t.Output())
	h.Check(t, err)
	// The lab has no network, so a filled cache replaces the downloads of the first `space up`.
	shares = append(shares, kvmlab.Share{Name: "dist", Dir: dist}, kvmlab.Share{Name: "cache", Dir: cache})
	lab, err := kvmlab.New(t.Context(), image, kvmlab.Config{Systemd: true, Shares: shares})
	h.Check(t, err)
	l := &laptop{lab: lab}
	t.Cleanup(func() {
		if l.machine != nil {
			l.machine.Kill()
		}
		h.Check(t, lab.Close())
	})
	l.boot(t)
	return l
}

func (l *laptop) boot(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	machine, err := l.lab.Boot(ctx)
	h.Check(t, err)
	l.machine = machine
}

// sh runs a script as the ordinary user, and returns both of its streams.
func (l *laptop) sh(t *testing.T, script string) string {
	t.Helper()
	var output strings.Builder
	code, err := l.machine.Run(t.Context(), kvmlab.Command{
		Args: []string{"timeout", "20m", "runuser", "-u", kvmlab.User, "--", "sh", "-ec", "exec 2>&1\n" + script},
		Env:  append([]string{"SPACE_CACHE=/mnt/cache", "TERM=dumb"}, l.env...), Dir: "/home/" + kvmlab.User, Stdout: &output, Stderr: t.Output(),
	})
	h.Check(t, err)
	t.Logf("$ %s\n%s", script, &output)
	if code != 0 {
		const logs = "journalctl --no-pager -n 60 -u 'space-*'; tail -n 30 /home/*/.local/share/space/engine.log"
		_, _ = l.machine.Run(t.Context(), kvmlab.Command{Args: []string{"sh", "-c", logs}, Stdout: t.Output()})
		t.Fatalf("it exited with %d", code)
	}
	return strings.TrimSpace(output.String())
}

// typed runs a command on a pty, and types a line once the screen matches the prompt, a regular expression.
func (l *laptop) typed(t *testing.T, command, prompt, line string) string {
	t.Helper()
	return l.sh(t, `cd "$(mktemp -d)"; : >screen
		{ until grep -qE `+shellescape.Quote(prompt)+` screen || [ -e ended ]; do sleep 1; done
		  [ -e ended ] || echo `+shellescape.Quote(line)+`
		  until [ -e ended ]; do sleep 1; done
		} | { code=0; script -qec `+shellescape.Quote(command)+` /dev/null >screen || code=$?; touch ended; cat screen; exit $code; }`)
}

func (l *laptop) count(t *testing.T, want string) {
	t.Helper()
	h.Equal(t, "the counter", l.sh(t, "space exec w -- sh -ec "+shellescape.Quote(h.CountScript(1))+" 2>/dev/null"), want)
}

const (
	offer = "Install a systemd service"
	unit  = `"$(basename /etc/systemd/system/space-*.service)"`
	// remains lists the root-owned parts of the service that still exist.
	remains = `sudo find /etc/systemd/system /var/lib -maxdepth 2 \( -name space -o -name 'space-*.service' \)`
)

func TestFreshMachineWithSystemd(t *testing.T) {
	l := newLaptop(t, []string{"git"})
	h.Equal(t, "the init and cgroups", l.sh(t, "cat /proc/1/comm; stat -fc %T /sys/fs/cgroup"), "systemd\ncgroup2fs")
	l.sh(t, "sudo dpkg -i /mnt/dist/*.deb; sudo chown "+kvmlab.User+": /mnt/cache")
	h.Contains(t, l.typed(t, "space up --yes --vmm qemu", "y/N", "n"), "The engine is up in direct mode")
	l.sh(t, "space create --name w")

	t.Run("the service is offered once, and not under --yes", func(t *testing.T) {
		h.Contains(t, l.typed(t, "space up", "y/N", "n"), offer)
		h.Equal(t, "asked again", strings.Contains(l.typed(t, "space up", "y/N", "n"), offer), false)
		h.Equal(t, "what root has", l.sh(t, remains), "")
	})
	t.Run("a shell", func(t *testing.T) {
		h.Contains(t, l.typed(t, "space shell w", "[$#] ", "tty; echo $((6*7))th; exit"), "/dev/pts/", "42th")
	})
	t.Run("the user owns what comes out", func(t *testing.T) {
		l.sh(t, "mkdir project; echo old >project/edited; space create --name p --workspace project")
		l.sh(t, `space exec p -- sh -ec 'echo new >edited; mkdir folder; echo added >folder/added; mkdir /tmp/out; echo copied >/tmp/out/file'
			space cp p:/tmp/out copy; space apply --yes p; space rm p`)
		h.Equal(t, "the files", l.sh(t, "cat project/edited project/folder/added copy/file"), "new\nadded\ncopied")
		h.Equal(t, "their owners", l.sh(t, `find project copy -printf '%u:%g\n' | sort -u`), "user:user")
	})

	l.count(t, "1")
	l.sh(t, "space up --service; systemctl is-active "+unit)
	l.count(t, "2")
	// Now the engine is outside the service's cgroup.
	l.sh(t, "space down; space up")
	console, err := l.machine.Reboot(t.Context())
	h.Check(t, err)
	t.Log(hosttool.LastLines(console))
	l.boot(t)
	l.sh(t, "sudo journalctl --no-pager -o cat -u "+unit+"; systemctl is-active "+unit)
	l.count(t, "3")

	t.Run("root runs nothing from a folder put in the engine's place", func(t *testing.T) {
		l.sh(t, "sudo systemctl stop "+unit+`; cd .local/share/space; mv engine true; mkdir -p engine/bin
			cp true/settings.json engine; printf '#!/bin/sh\ntouch /tmp/ran\n' >engine/bin/spaced; chmod +x engine/bin/spaced`)
		said := l.sh(t, "sudo systemctl start "+unit+" || sudo journalctl --no-pager -n 20 -o cat -u "+unit)
		l.sh(t, "cd .local/share/space; rm -r engine; mv true engine; test ! -e /tmp/ran; sudo systemctl start "+unit)
		h.Contains(t, said, "is not the folder that the service was installed for")
		l.count(t, "4")
	})
	t.Run("uninstall", func(t *testing.T) {
		h.Contains(t, l.sh(t, "echo mine >/mnt/cache/notes; space uninstall --yes"), "sudo apt remove space")
		h.Equal(t, "what root has", l.sh(t, remains+"; pgrep -l 'spaced|qemu' || true; sudo losetup --all"), "")
		l.sh(t, "test ! -e .local/share/space; test -e /mnt/cache/notes; ! ls -d /mnt/cache/kernel-*")
		l.sh(t, "sudo dpkg --remove space; test ! -e /usr/bin/space")
	})
}
