// Package powercut cuts the power of the KVM lab under a running engine.
package powercut

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/hosttool"
	"example.com/space/e2e/internal/kvmlab"
	"example.com/space/engine"
)

// laptop is one boot of the lab.
type laptop struct {
	*kvmlab.Machine
	t   *testing.T
	env []string
}

// newLab returns a lab with the programs of that folder, and the runtime's folder.
func newLab(t *testing.T, programs string) (*kvmlab.Lab, string) {
	t.Helper()
	runtime := os.Getenv("SPACE_TEST_RUNTIME")
	if os.Getenv("SPACE_TEST_KVM_LAB") == "" || runtime == "" || programs == "" {
		t.Skip("boots the KVM lab several times: run `make test-kvm`")
	}
	cache, err := hosttool.DefaultCache()
	h.Check(t, err)
	image, err := kvmlab.Build(t.Context(), cache, nil, t.Output())
	h.Check(t, err)
	lab, err := kvmlab.New(t.Context(), image, kvmlab.Config{Shares: []kvmlab.Share{
		{Name: "bin", Dir: programs}, {Name: "runtime", Dir: runtime}, {Name: "cache", Dir: cache},
	}})
	h.Check(t, err)
	t.Cleanup(func() { h.Check(t, lab.Close()) })
	return lab, runtime
}

// powerOn boots the lab and brings the engine up, on Firecracker if the runtime has it.
func powerOn(t *testing.T, lab *kvmlab.Lab, runtime string) laptop {
	t.Helper()
	machine, err := lab.Boot(t.Context())
	h.Check(t, err)
	t.Cleanup(machine.Kill)
	l, vmm := laptop{machine, t, []string{"SPACE_CACHE=/mnt/cache"}}, engine.VMMQEMU
	if _, err := os.Stat(filepath.Join(runtime, "firecracker")); err == nil {
		l.env, vmm = append(l.env, "SPACE_FIRECRACKER_DIR=/mnt/runtime/firecracker/firecracker"), engine.VMMFirecracker
	}
	t.Log("on", vmm)
	// A power cut can bring back the file that arms the crash build's engine.
	_, err = l.Run(t.Context(), kvmlab.Command{Args: []string{"sh", "-c", "rm -fv ~/.local/share/space/engine/bin/spaced.survived"}, Stdout: t.Output()})
	h.Check(t, err)
	l.space("up", "--yes", "--mode", "direct", "--vmm", string(vmm))
	return l
}

func (l laptop) space(args ...string) string {
	l.t.Helper()
	var stdout, stderr strings.Builder
	code, err := l.Run(l.t.Context(), kvmlab.Command{Args: append([]string{"/mnt/bin/space"}, args...), Env: l.env, Stdout: &stdout, Stderr: &stderr})
	h.Check(l.t, err)
	if code != 0 {
		_, _ = l.Run(l.t.Context(), kvmlab.Command{Args: []string{"/mnt/bin/space", "logs", "--engine"}, Env: l.env, Stdout: l.t.Output()})
		l.t.Fatalf("space %q exited with %d: %s", args, code, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func (l laptop) sh(sandbox, script string) string {
	l.t.Helper()
	return l.space("exec", sandbox, "--", "sh", "-ec", script)
}

func (l laptop) inspect(sandbox string) engine.Sandbox {
	l.t.Helper()
	return h.Decode[engine.Sandbox](l.t, l.space("inspect", sandbox, "--json"))
}

// Nothing here syncs the lab itself. Each cut comes right after the command whose promise it tests.
func TestPowerCutKeepsWhatWasSuspendedOrSynced(t *testing.T) {
	lab, runtime := newLab(t, os.Getenv("SPACE_E2E_BIN"))
	contents := h.CountScript(0) + "; cat file"

	l := powerOn(t, lab, runtime)
	for _, name := range []string{"sleeper", "runner"} {
		l.space("create", "--name", name)
	}
	l.sh("sleeper", "echo older > file; "+h.CountScript(1))
	l.space("snapshot", "create", "sleeper", "--name", "older")
	l.sh("sleeper", "echo unsynced > file; "+h.CountScript(1))
	l.sh("runner", h.CountScript(5))
	l.space("suspend", "sleeper")
	l.Kill()

	l = powerOn(t, lab, runtime)
	h.Equal(t, "the sleeper's state", l.inspect("sleeper").State, engine.StateSuspended)
	h.Equal(t, "the sleeper's counter and file", l.sh("sleeper", contents), "2\nunsynced")
	h.Equal(t, "the sleeper's processes_lost", l.inspect("sleeper").ProcessesLost, nil)
	l.space("create", "--name", "restored", "--from-snapshot", "older")
	h.Equal(t, "the snapshot's counter and file", l.sh("restored", contents), "1\nolder")
	// Each sandbox got its disk in a different way: by a create, a wake and a restore.
	running := []string{"runner", "sleeper", "restored"}
	for _, name := range running {
		l.sh(name, h.CountScript(1)+"; echo synced > file; sync")
	}
	l.Kill()

	l = powerOn(t, lab, runtime)
	for _, name := range running {
		h.Equal(t, name+"'s counter and file", l.sh(name, contents), "0\nsynced")
		if l.inspect(name).ProcessesLost == nil {
			t.Errorf("%s does not say that its processes were lost", name)
		}
	}
}
