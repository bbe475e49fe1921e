package vmmtest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
)

func procPath(m *machine.Machine, name string) string {
	return fmt.Sprintf("/proc/%d/%s", m.Process().ID().PID, name)
}

func procStatus(t *testing.T, m *machine.Machine) map[string]string {
	text, err := os.ReadFile(procPath(m, "status"))
	Must(t, err)
	status := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.TrimSpace(value)
	}
	return status
}

func (s *suite) isJailed(t *testing.T) {
	one, two := s.start(t, s.origin.spec(), "one"), s.start(t, s.origin.spec(), "two")
	status := procStatus(t, one)
	if uid := status["Uid"]; strings.HasPrefix(uid, "0") || uid == procStatus(t, two)["Uid"] || uid != status["Gid"] || status["Groups"] != "" {
		t.Errorf("the VMM has no user of its own: uid %s, gid %s, groups %s", uid, status["Gid"], status["Groups"])
	}
	for field, want := range map[string]string{"CapEff": "0000000000000000", "CapPrm": "0000000000000000", "NoNewPrivs": "1"} {
		if status[field] != want {
			t.Errorf("%s is %s, want %s", field, status[field], want)
		}
	}
	for _, kind := range []string{"mnt", "pid", "net", "ipc", "uts"} {
		seen := map[string]bool{}
		for _, path := range []string{procPath(one, "ns/"+kind), procPath(two, "ns/"+kind), "/proc/self/ns/" + kind} {
			namespace, err := os.Readlink(path)
			Must(t, err)
			seen[namespace] = true
		}
		if len(seen) != 3 {
			t.Errorf("the %s namespace is shared", kind)
		}
	}
	cgroups, err := os.ReadFile(procPath(one, "cgroup"))
	Must(t, err)
	if !strings.Contains(string(cgroups), string(one.ID())) || strings.Count(string(cgroups), "/space-test-") != strings.Count(string(cgroups), "\n") {
		t.Errorf("the VMM is outside its cgroup:\n%s", cgroups)
	}
	for _, hidden := range []string{"/etc/passwd", "/proc/self", s.Dir} {
		if _, err := os.Lstat(procPath(one, "root") + hidden); err == nil {
			t.Errorf("the VMM sees %s", hidden)
		}
	}
}

func (s *suite) hasSeccomp(t *testing.T) {
	if s.Bundle.Runtime.VMM == engine.VMMFirecracker {
		program, err := os.ReadFile(s.Bundle.Files.Dir + "/firecracker")
		Must(t, err)
		if bytes.Contains(program, []byte("GLIBC_TUNABLES")) {
			t.Skip("needs a musl build of Firecracker: only those carry a seccomp filter")
		}
	}
	least := 1
	if s.Bundle.Runtime.VMM == engine.VMMQEMU {
		least++ // the driver's own, which confines nothing
	}
	filters, err := strconv.Atoi(procStatus(t, s.start(t, s.origin.spec(), "filtered"))["Seccomp_filters"])
	if err != nil || filters < least {
		t.Errorf("the VMM has %d seccomp filters, want %d: %v", filters, least, err)
	}
}
