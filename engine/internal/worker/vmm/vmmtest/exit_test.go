package vmmtest

import (
	"io"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/machine"
)

// startCommand starts a command as root, and stays attached to it.
func startCommand(t *testing.T, m *machine.Machine, command ...string) engine.ProcessID {
	t.Helper()
	spec := guestapi.ProcessSpec{ID: engine.NewProcessID(), CreateCommand: engine.CreateCommand{Command: command, User: "root"}}
	output, err := m.Guest().Start(t.Context(), spec)
	Must(t, err)
	t.Cleanup(func() { output.Close() })
	return spec.ID
}

func expectGuestExit(t *testing.T, m *machine.Machine, script string, want machine.GuestExit) {
	t.Helper()
	console := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(m.Console())
		console <- all
	}()
	if output, exit, err := Run(t.Context(), m.Guest(), "sh", "-c", script); err == nil && exit.Status == engine.ExitExited && exit.Code != 0 && exit.Code < 128 {
		t.Errorf("%s: %+v: %s", script, exit, output)
		m.Process().Kill()
	}
	if got, words := m.GuestExit(), <-console; got != want {
		t.Errorf("%s ended in %q, want %q: %s", script, got, want, words)
	}
}

func (s *suite) reportsGuestExit(t *testing.T) {
	// Perl starts sooner than Python. These are reboot(2) and its magic numbers.
	syscall := func(command string) string { return "perl -e 'syscall 169, 0xfee1dead, 0x28121969, " + command + "'" }
	for name, c := range map[string]struct {
		script string
		want   machine.GuestExit
	}{
		"poweroff":         {"kill 1; sleep 1; poweroff", machine.GuestExitPowerOff},
		"as busybox would": {"touch /bin/busybox; kill 1", machine.GuestExitReboot},
		"halt by syscall":  {syscall("0xcdef0123"), machine.GuestExitPowerOff},
		"panic":            {"echo c >/proc/sysrq-trigger", machine.GuestExitNone},
	} {
		t.Run(name, func(t *testing.T) { expectGuestExit(t, s.start(t, s.origin.spec(), "leaving"), c.script, c.want) })
	}
	t.Run("with nobody at the console", func(t *testing.T) {
		m := s.start(t, s.origin.spec(), "unheard")
		expect(t, m, "reboot --never 2>&1 | grep -c 'not an option'", "1")
		if _, _, err := Run(t.Context(), m.Guest(), "sh", "-c", syscall("0x1234567")); err == nil {
			t.Fatal("the command outlived the reboot")
		}
		if ending := m.Postmortem(); m.GuestExit() != machine.GuestExitReboot || !strings.Contains(ending, "Restarting system") {
			t.Errorf("the exit is %q, and the ending %q", m.GuestExit(), ending)
		}
	})
}
